// The sums that features are derived from. Those of consecutive stretches of a row can be joined exactly,
// which lets many threads share one long flow.
#pragma once

#include <array>

#include "flow/rules.hpp"
#include "flow/sequence_space.hpp"
#include "flow/series.hpp"
#include "packet/packet.hpp"

namespace wiremill::flow {

/// When packets arrived.
struct Timing {
  Nanoseconds first = no_time;
  Nanoseconds last = no_time;
  Spread<Nanoseconds> gaps;

  [[nodiscard]] WIREMILL_HD_INLINE bool empty() const { return first == no_time; }

  WIREMILL_HD_INLINE void add(Nanoseconds time) {
    if (empty()) {
      first = time;
    } else {
      gaps.add(time - last);
    }
    last = time;
  }

  WIREMILL_HD void append(const Timing& later) {
    if (later.empty()) return;
    add(later.first);
    gaps.merge(later.gaps);
    last = later.last;
  }

  [[nodiscard]] WIREMILL_HD_INLINE Series<Nanoseconds> gap_series(u32 packets) const {
    return {.spread = gaps, .sum = static_cast<u64>(last - first), .count = packets > 0 ? packets - 1 : 0};
  }
};

/// Places in Totals::flags, which are the TCP header's bits.
namespace flag {
enum : u8 { fin, syn, rst, psh, ack, urg, ece, cwr };
}

/// Whatever simply adds up over packets, and so over directions too.
struct Totals {
  u64 ip_bytes = 0;
  u64 payload_bytes = 0;
  u64 header_bytes = 0;
  Spread<u32> ip_sizes;
  Spread<u32> payload_sizes;
  std::array<u32, 8> flags{};
  u32 packets = 0;
  u32 data_packets = 0;
  u32 retransmissions = 0;
  u32 out_of_order = 0;

  WIREMILL_HD_INLINE void add(const Observation& packet, Arrival arrival, u8 work) {
    ip_bytes += packet.ip_bytes;
    payload_bytes += packet.payload_bytes;
    header_bytes += packet.header_bytes;
    if ((work & work::sizes) != 0) {
      ip_sizes.add(packet.ip_bytes);
      payload_sizes.add(packet.payload_bytes);
    }
    // Most packets have no flags but PSH and ACK.
    const u32 bits = packet.tcp_flags;
    if ((bits & ~0x18U) == 0) {
      flags[flag::psh] += bits >> 3 & 1;
      flags[flag::ack] += bits >> 4;
    } else {
      for (int bit = 0; bit < 8; ++bit) flags[bit] += bits >> bit & 1;
    }
    ++packets;
    data_packets += static_cast<u32>(packet.payload_bytes != 0);
    if (arrival == Arrival::retransmission) ++retransmissions;
    if (arrival == Arrival::out_of_order) ++out_of_order;
  }

  [[nodiscard]] WIREMILL_HD_INLINE Series<u32> ip_series() const {
    return {.spread = ip_sizes, .sum = ip_bytes, .count = packets};
  }
  [[nodiscard]] WIREMILL_HD_INLINE Series<u32> payload_series() const {
    return {.spread = payload_sizes, .sum = payload_bytes, .count = packets};
  }

  WIREMILL_HD_INLINE void merge(const Totals& other) {
    ip_bytes += other.ip_bytes;
    payload_bytes += other.payload_bytes;
    header_bytes += other.header_bytes;
    ip_sizes.merge(other.ip_sizes);
    payload_sizes.merge(other.payload_sizes);
    for (int bit = 0; bit < 8; ++bit) flags[bit] += other.flags[bit];
    packets += other.packets;
    data_packets += other.data_packets;
    retransmissions += other.retransmissions;
    out_of_order += other.out_of_order;
  }
};

/// What one side sent.
struct Direction {
  static constexpr u8 no_header = 255;
  Totals totals;
  Timing timing;
  u16 first_window = 0;
  u16 first_open_window = 0;  ///< The first that is not 0.
  bool has_window = false;
  u8 ttl_min = 255;
  u8 ttl_max = 0;
  u8 header_min = no_header;

  WIREMILL_HD_INLINE void add(const Observation& packet, Arrival arrival, u8 work) {
    totals.add(packet, arrival, work);
    if ((work & work::times) != 0) timing.add(packet.time);
    if ((work & work::headers) == 0) return;
    if (first_open_window == 0 && packet.has(packet::trait::tcp_header))
      offer_windows(packet.window, packet.window);
    widen(packet.ttl, packet.ttl,
          packet.has(packet::trait::later_fragment) ? no_header : packet.header_bytes);
  }

  WIREMILL_HD void append(const Direction& later) {
    totals.merge(later.totals);
    timing.append(later.timing);
    if (first_open_window == 0 && later.has_window)
      offer_windows(later.first_window, later.first_open_window);
    widen(later.ttl_min, later.ttl_max, later.header_min);
  }

 private:
  WIREMILL_HD_INLINE void offer_windows(u16 first, u16 first_open) {
    if (!has_window) first_window = first;
    first_open_window = first_open;
    has_window = true;
  }

  WIREMILL_HD_INLINE void widen(u8 ttl_low, u8 ttl_high, u8 header) {
    ttl_min = smaller(ttl_min, ttl_low);
    ttl_max = larger(ttl_max, ttl_high);
    header_min = smaller(header_min, header);
  }
};

/// Bulks: long enough runs of payload packets that one side sends without a pause or an interruption.
struct Bulks {
  struct Run {
    Nanoseconds first = 0;
    Nanoseconds last = 0;
    u64 bytes = 0;
    u32 packets = 0;
    u8 side = 0;
  };

  struct Sums {
    u64 bytes = 0;
    Nanoseconds duration = 0;
    u32 packets = 0;
    u32 count = 0;

    WIREMILL_HD_INLINE void merge(const Sums& other) {
      bytes += other.bytes;
      duration += other.duration;
      packets += other.packets;
      count += other.count;
    }

    WIREMILL_HD_INLINE void add(const Run& run) {
      if (run.packets < min_bulk_packets) return;
      merge({.bytes = run.bytes, .duration = run.last - run.first, .packets = run.packets, .count = 1});
    }
  };

  // The first and the latest run stay out of the sums, because a neighbouring stretch may prolong them.
  Run head;
  Run tail;
  std::array<Sums, 2> between{};

  WIREMILL_HD_INLINE void add(const Run& run) {
    if (tail.packets != 0 && run.side == tail.side && run.first - tail.last <= subflow_gap) {
      tail.last = run.last;
      tail.bytes += run.bytes;
      tail.packets += run.packets;
      return;
    }
    close_tail();
    tail = run;
  }

  WIREMILL_HD void append(const Bulks& later) {
    if (later.head.packets != 0) {
      add(later.head);
      close_tail();
      tail = {};
    }
    if (later.tail.packets != 0) add(later.tail);
    for (int side = 0; side < 2; ++side) between[side].merge(later.between[side]);
  }

  [[nodiscard]] WIREMILL_HD_INLINE Sums of(u8 side) const {
    Sums sums = between[side];
    if (head.side == side) sums.add(head);
    if (tail.side == side) sums.add(tail);
    return sums;
  }

 private:
  WIREMILL_HD_INLINE void close_tail() {
    if (head.packets == 0) {
      head = tail;
    } else {
      between[tail.side].add(tail);
    }
  }
};

/// Subflows, idle periods and the active periods between them.
struct Activity {
  Series<Nanoseconds> idle;
  /// Without the first and the latest period, which a neighbouring stretch may prolong.
  Series<Nanoseconds> active_between;
  Nanoseconds first_period_end = 0;
  Nanoseconds latest_period_start = 0;
  u32 subflow_gaps = 0;

  WIREMILL_HD_INLINE void add_gap(Nanoseconds from, Nanoseconds to) {
    if (to - from <= subflow_gap) return;
    ++subflow_gaps;
    if (to - from <= idle_gap) return;
    end_period(from);
    idle.add(to - from);
    latest_period_start = to;
  }

  /// The gap between the two stretches must have been added.
  WIREMILL_HD void append(const Activity& later) {
    subflow_gaps += later.subflow_gaps;
    if (later.idle.count == 0) return;
    end_period(later.first_period_end);
    idle.merge(later.idle);
    active_between.merge(later.active_between);
    latest_period_start = later.latest_period_start;
  }

  [[nodiscard]] WIREMILL_HD_INLINE Series<Nanoseconds> active(const Timing& timing) const {
    Series<Nanoseconds> periods = active_between;
    if (idle.count != 0) add_period(periods, first_period_end - timing.first);
    add_period(periods, timing.last - (idle.count != 0 ? latest_period_start : timing.first));
    return periods;
  }

 private:
  WIREMILL_HD_INLINE static void add_period(Series<Nanoseconds>& periods, Nanoseconds length) {
    if (length > 0) periods.add(length);
  }

  WIREMILL_HD_INLINE void end_period(Nanoseconds end) {
    if (idle.count == 0) {
      first_period_end = end;
    } else {
      add_period(active_between, end - latest_period_start);
    }
  }
};

struct Statistics {
  std::array<Direction, 2> sides{};
  Timing timing;
  Bulks bulks;
  Activity activity;
  u32 fragments = 0;
  u32 incomplete_headers = 0;

  /// Packets must come in time order. Sums that `work` leaves out stay empty.
  WIREMILL_HD_INLINE void add(const Observation& packet, Arrival arrival, u8 work = work::all) {
    sides[packet.side].add(packet, arrival, work);
    if ((work & work::times) != 0) {
      if (!timing.empty()) activity.add_gap(timing.last, packet.time);
      timing.add(packet.time);
    }
    if ((work & work::bulks) != 0 && packet.payload_bytes != 0) {
      bulks.add({.first = packet.time,
                 .last = packet.time,
                 .bytes = packet.payload_bytes,
                 .packets = 1,
                 .side = packet.side});
    }
    if (packet.has(packet::trait::fragment)) ++fragments;
    if (packet.has(packet::trait::incomplete_header)) ++incomplete_headers;
  }

  [[nodiscard]] WIREMILL_HD_INLINE Totals both_sides() const {
    Totals both = sides[0].totals;
    both.merge(sides[1].totals);
    return both;
  }

  /// The same as adding the packets of `later` one by one. Neither stretch may be empty.
  WIREMILL_HD void append(const Statistics& later) {
    for (int side = 0; side < 2; ++side) sides[side].append(later.sides[side]);
    activity.add_gap(timing.last, later.timing.first);
    activity.append(later.activity);
    timing.append(later.timing);
    bulks.append(later.bulks);
    fragments += later.fragments;
    incomplete_headers += later.incomplete_headers;
  }
};

}  // namespace wiremill::flow
