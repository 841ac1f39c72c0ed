// The stream is folded in rounds of a fixed number of records. Everything that depends on where a round ends
// is decided here, the same for every back end.
#pragma once

#include <compare>

#include "flow/rules.hpp"
#include "flow/time_cover.hpp"
#include "packet/packet.hpp"

namespace wiremill::flow {

/// How many rounds the engine looks ahead at most, and so how long a packet may wait for an earlier one.
inline constexpr u8 max_lookahead_rounds = 4;

/// A key's packets are sorted by time within stretches. A stretch ends where time steps back too far for
/// disorder to explain it.
WIREMILL_HD_INLINE bool starts_stretch(Nanoseconds previous, Nanoseconds time) {
  return previous - time > max_disorder;
}

/// A packet that waits for a later round.
struct HeldPacket {
  packet::Packet packet;
  u64 record;
  packet::LinkAddresses link;
};

/// Which row took a packet that has trait::noted.
struct NotedPacket {
  u64 first_record;
  u64 record;

  auto operator<=>(const NotedPacket&) const = default;
};

struct Round {
  u64 number = 0;
  u64 first_record = 0;
  u32 records = 0;
  Rules rules;
  /// The times of the records that follow the round, as far as the engine has looked.
  TimeCover upcoming;
  /// Whether this round looks for flows that have timed out.
  bool sweeps = false;
  /// The last round ends every flow.
  bool is_last = false;
  /// In the last round, when the capture ended.
  Nanoseconds end_time = no_time;

  /// For a key whose sorted packets end at `last`: the time after which one may yet be overtaken.
  [[nodiscard]] WIREMILL_HD_INLINE Nanoseconds horizon(Nanoseconds last) const {
    const Nanoseconds earliest = upcoming.first_from(last - max_disorder);
    return earliest == no_time ? end_of_time : earliest;
  }

  /// A key holds back the longest tail of its sorted packets for which this is true. `next_time` is the
  /// time of the packet after this one, or its own if there is none.
  WIREMILL_HD_INLINE static bool must_wait(const packet::Observation& packet, Nanoseconds next_time,
                                           Nanoseconds horizon) {
    return packet.time > horizon && packet.time <= next_time && packet.rounds_held < max_lookahead_rounds;
  }

  /// Times at which expiry() is `none`: not all of them, but nearly all that occur.
  [[nodiscard]] TimeRange surely_alive() const {
    if (is_last || upcoming.count == 0) return {.first = 0, .last = no_time};
    const TimeRange middle = upcoming.ranges[upcoming.count / 2];
    return {.first = middle.first - rules.idle_timeout, .last = middle.last};
  }

  /// Why a flow whose latest packet came at `last` ends with this round, or `none`.
  [[nodiscard]] WIREMILL_HD_INLINE EndReason expiry(Nanoseconds last) const {
    if (is_last)
      return end_time - last > rules.idle_timeout ? EndReason::idle_timeout : EndReason::end_of_input;
    // Earlier times keep a flow too, or a small step back of the clock would end every flow.
    const Nanoseconds nearest = upcoming.first_from(last - rules.idle_timeout - max_disorder);
    return nearest != no_time && nearest - last <= rules.idle_timeout ? EndReason::none
                                                                      : EndReason::idle_timeout;
  }
};

}  // namespace wiremill::flow
