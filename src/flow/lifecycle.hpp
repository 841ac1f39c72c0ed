// The part of a flow that must see its packets one by one, in order.
#pragma once

#include <array>

#include "flow/rules.hpp"
#include "flow/sequence_space.hpp"
#include "packet/packet.hpp"

namespace wiremill::flow {

using packet::Role;

/// How far a TCP connection's close has come, as CICFlowMeter follows it.
enum class Closing : u8 { open, one_fin, both_fins, closed };

/// Decides where rows end and who the client is, times the handshake, and classifies TCP segments.
struct Lifecycle {
  Nanoseconds start = no_time;
  Nanoseconds last = no_time;
  /// The start of the first of the rows that continue each other.
  Nanoseconds connection_start = no_time;
  Nanoseconds syn_time = no_time;
  Nanoseconds syn_ack_time = no_time;
  Nanoseconds ack_time = no_time;
  std::array<SequenceSpace, 2> sequence{};
  u32 packets = 0;
  u16 icmp_type_and_code = 0;  ///< Of the first packet.
  Convention convention = Convention::native;
  u8 protocol = 0;
  u8 client = 0;
  bool client_proven = false;
  u8 fin_sides = 0;  ///< One bit for each side.
  bool reset = false;
  Closing closing = Closing::open;
  /// No packet is routine, because an ordinary one may mean something now.
  bool wary = false;
  /// The row has been written early.
  bool muted = false;

  /// A connection of which nothing is known but its first packet, not yet taken, and a guess at its client.
  WIREMILL_HD static Lifecycle opened_by(const Observation& packet, u8 protocol, u8 client,
                                         Convention convention) {
    // The other conventions settle the client with the first packet.
    const bool answers = protocol == packet::protocol::tcp && packet.role == Role::server;
    return {.start = packet.time,
            .last = packet.time,
            .connection_start = packet.time,
            .icmp_type_and_code = packet.window,
            .convention = convention,
            .protocol = protocol,
            .client =
                convention == Convention::cicflowmeter && answers ? static_cast<u8>(packet.side ^ 1) : client,
            .client_proven = convention != Convention::native,
            .wary = convention == Convention::cicflowmeter};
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
        !overruns(packet, previous_time, previous_packets, rules).any(),
        ((packet.tcp_flags & control) | (packet.traits & packet::trait::noted)) == 0,
        any_of(client_proven, packet.role == Role::unknown), !wary,
        rules.early_packets == 0 || previous_packets + 1 != rules.early_packets,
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

  [[nodiscard]] WIREMILL_HD bool is_due_early(const Rules& rules) const {
    return packets == rules.early_packets;
  }

  [[nodiscard]] WIREMILL_HD Lifecycle muted_copy() const {
    Lifecycle copy = *this;
    copy.muted = true;
    return copy;
  }

  WIREMILL_HD static bool continues_after(EndReason cause) {
    return cause == EndReason::active_timeout || cause == EndReason::packet_limit;
  }

  /// What the table says of a row that ended for `cause`.
  [[nodiscard]] WIREMILL_HD EndReason reported_reason(EndReason cause) const {
    if (continues_after(cause) || cause == EndReason::early) return cause;
    if (fin_sides == 3) return EndReason::fin;
    return reset ? EndReason::reset : cause;
  }

  /// The state for the row that `packet` opens after this one ended for `cause`.
  [[nodiscard]] WIREMILL_HD Lifecycle successor(EndReason cause, const Observation& packet) const {
    const bool native = convention == Convention::native;
    const bool cic_tcp = convention == Convention::cicflowmeter && protocol == packet::protocol::tcp;
    const bool cic_udp = convention == Convention::cicflowmeter && protocol == packet::protocol::udp;
    const bool continues = continues_after(cause) && (native || cic_tcp || cic_udp);
    const bool keeps_client = native || (cic_tcp && packet.role == Role::unknown);
    Lifecycle next = opened_by(packet, protocol, keeps_client ? client : packet.side, convention);
    if (!continues) return next;
    next.connection_start = connection_start;
    next.sequence = sequence;
    next.client = client;
    next.client_proven = client_proven;
    if (native) {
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
    if (convention == Convention::native) {
      time_handshake(packet);
      wary = awaits_ack();
    } else if (convention == Convention::cicflowmeter) {
      if (packets > 1) follow_close(packet.tcp_flags);
      wary = closing == Closing::both_fins || is_icmp();
    }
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

  [[nodiscard]] WIREMILL_HD bool is_icmp() const { return packet::protocol::is_icmp(protocol); }

  /// Whether the packet starts another exchange under the same key.
  [[nodiscard]] WIREMILL_HD bool reopened_by(const Observation& packet) const {
    const bool syn = (packet.tcp_flags & packet::tcp::syn) != 0;
    if (convention == Convention::nfstream) return false;
    if (convention == Convention::cicflowmeter) {
      const u32 change = packet.window ^ icmp_type_and_code;
      return is_icmp() ? change >> 8 != 0 && (change & 0xff) != 0 : syn && closing == Closing::closed;
    }
    if (!syn || (fin_sides == 0 && !reset)) return false;
    if (packet.role == Role::client) return true;
    if (syn_time != no_time && syn_ack_time == no_time) return false;
    // A server's first SYN-ACK, or a repeat of it, still belongs to the connection that was closed.
    const SequenceSpace& sent = sequence[packet.side];
    return sent.started() && !sent.began_with(packet.sequence);
  }

  WIREMILL_HD void follow_close(u8 flags) {
    if ((flags & packet::tcp::fin) != 0) {
      if (closing == Closing::one_fin && fin_sides == 3) closing = Closing::both_fins;
      if (closing == Closing::open) closing = Closing::one_fin;
    } else if ((flags & packet::tcp::rst) != 0 ||
               ((flags & packet::tcp::ack) != 0 && closing == Closing::both_fins)) {
      closing = Closing::closed;
    }
  }

  [[nodiscard]] WIREMILL_HD bool awaits_ack() const { return syn_ack_time != no_time && ack_time == no_time; }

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
