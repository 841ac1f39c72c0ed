// The part of a flow that must see its packets one by one, in order.
#pragma once

#include <array>

#include "flow/rules.hpp"
#include "flow/sequence_space.hpp"
#include "packet/packet.hpp"

namespace wiremill::flow {

using packet::Role;

/// Decides where rows end and who the client is, times the handshake, and classifies TCP segments.
struct Lifecycle {
  Nanoseconds start = no_time;
  Nanoseconds last = no_time;
  Nanoseconds syn_time = no_time;
  Nanoseconds syn_ack_time = no_time;
  Nanoseconds ack_time = no_time;
  std::array<SequenceSpace, 2> sequence{};
  u32 packets = 0;
  u8 client = 0;
  bool client_proven = false;
  u8 fin_sides = 0;  ///< One bit for each side.
  bool reset = false;

  /// A connection of which nothing is known but a guess at its client.
  WIREMILL_HD static Lifecycle fresh(Nanoseconds start, u8 client) {
    Lifecycle life;
    life.start = life.last = start;
    life.client = client;
    return life;
  }

  WIREMILL_HD_INLINE static bool carries_sequence(const Observation& packet) {
    return all_of(packet.has(packet::trait::sequenced), packet.payload_bytes != 0);
  }

  /// Whether the packet belongs to this row and would change only `last`, `packets` and the end of its
  /// side's sequence space. The caller supplies those three, so that a GPU can test many packets at once.
  [[nodiscard]] WIREMILL_HD_INLINE bool is_routine(const Observation& packet, Nanoseconds previous_time,
                                                   u32 previous_packets, u32 next_sequence,
                                                   const Rules& rules) const {
    constexpr u8 control = packet::tcp::syn | packet::tcp::fin | packet::tcp::rst;
    return all_of(
        !overruns(packet, previous_time, previous_packets, rules).any(), (packet.tcp_flags & control) == 0,
        any_of(client_proven, packet.role == Role::unknown), !awaits_ack(),
        any_of(!carries_sequence(packet), sequence[packet.side].simply_extends(packet, next_sequence)));
  }

  /// Takes the packet if it is routine, which most are, and says whether it was.
  WIREMILL_HD_INLINE bool take_if_routine(const Observation& packet, const Rules& rules) {
    SequenceSpace& sent = sequence[packet.side];
    if (!is_routine(packet, last, packets, sent.next(), rules)) return false;
    last = packet.time;
    ++packets;
    sent.extend_to(sent.next() + (packet.has(packet::trait::sequenced) ? packet.payload_bytes : 0));
    return true;
  }

  /// Why the row ends before this packet, or `none`.
  [[nodiscard]] WIREMILL_HD EndReason boundary(const Observation& packet, const Rules& rules) const {
    const Overruns over = overruns(packet, last, packets, rules);
    if (over.steps_back) return EndReason::time_jump;
    if (over.silence) return EndReason::idle_timeout;
    if (reopened_by(packet)) return reset ? EndReason::reset : EndReason::fin;
    if (over.age) return EndReason::active_timeout;
    return over.count ? EndReason::packet_limit : EndReason::none;
  }

  /// What the table says of a row that ended for `cause`.
  [[nodiscard]] WIREMILL_HD EndReason reported_reason(EndReason cause) const {
    if (continues_after(cause)) return cause;
    if (fin_sides == 3) return EndReason::fin;
    return reset ? EndReason::reset : cause;
  }

  /// The state for the row that `packet` opens after this one ended for `cause`.
  [[nodiscard]] WIREMILL_HD Lifecycle successor(EndReason cause, const Observation& packet) const {
    Lifecycle next = fresh(packet.time, client);
    if (continues_after(cause)) {
      next.sequence = sequence;
      next.client_proven = client_proven;
      next.fin_sides = fin_sides;
      next.reset = reset;
    }
    return next;
  }

  /// Takes a packet that belongs to this row.
  WIREMILL_HD Arrival advance(const Observation& packet) {
    last = packet.time;
    ++packets;
    if (!client_proven && packet.role != Role::unknown) {
      client = packet.role == Role::client ? packet.side : packet.side ^ 1;
      client_proven = true;
    }
    if ((packet.tcp_flags & packet::tcp::fin) != 0) fin_sides |= 1U << packet.side;
    if ((packet.tcp_flags & packet::tcp::rst) != 0) reset = true;
    time_handshake(packet);
    return packet.has(packet::trait::sequenced) ? sequence[packet.side].observe(packet) : Arrival::ordinary;
  }

 private:
  /// The limits of a row that a packet would break.
  struct Overruns {
    bool steps_back;
    bool silence;
    bool age;
    bool count;

    [[nodiscard]] WIREMILL_HD_INLINE bool any() const { return any_of(steps_back, silence, age, count); }
  };

  [[nodiscard]] WIREMILL_HD_INLINE Overruns overruns(const Observation& packet, Nanoseconds previous_time,
                                                     u32 previous_packets, const Rules& rules) const {
    return {
        .steps_back = packet.time<previous_time, .silence = packet.time - previous_time> rules.idle_timeout,
        .age = packet.time - start > rules.active_timeout,
        .count = previous_packets >= rules.max_packets};
  }

  WIREMILL_HD static bool continues_after(EndReason cause) {
    return cause == EndReason::active_timeout || cause == EndReason::packet_limit;
  }

  [[nodiscard]] WIREMILL_HD bool reopened_by(const Observation& packet) const {
    if ((packet.tcp_flags & packet::tcp::syn) == 0 || (fin_sides == 0 && !reset)) return false;
    if (packet.role == Role::client) return true;
    if (syn_time != no_time && syn_ack_time == no_time) return false;
    // A server's first SYN-ACK, or a repeat of it, still belongs to the connection that was closed.
    const SequenceSpace& sent = sequence[packet.side];
    return sent.started() && !sent.began_with(packet.sequence);
  }

  [[nodiscard]] WIREMILL_HD_INLINE bool awaits_ack() const {
    return all_of(syn_ack_time != no_time, ack_time == no_time);
  }

  WIREMILL_HD void time_handshake(const Observation& packet) {
    const u8 flags = packet.tcp_flags & (packet::tcp::syn | packet::tcp::ack | packet::tcp::rst);
    const bool from_client = packet.side == client;
    if (awaits_ack()) {
      if (from_client && flags == packet::tcp::ack) ack_time = packet.time;
    } else if (syn_ack_time == no_time) {
      if (from_client && flags == packet::tcp::syn) syn_time = packet.time;
      if (!from_client && flags == (packet::tcp::syn | packet::tcp::ack) && syn_time != no_time) {
        syn_ack_time = packet.time;
        fin_sides &= 1U << client;  // An earlier FIN from the server closed the connection before this one.
      }
    }
  }
};

}  // namespace wiremill::flow
