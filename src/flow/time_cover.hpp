// Capture time is not one clock that moves forward: files are joined, clocks step, and timestamps go wild.
// So the engine never asks what time it is, only whether any of the coming packets is near a given time.
#pragma once

#include <span>
#include <vector>

#include "core/portable.hpp"
#include "packet/frame.hpp"

namespace wiremill::flow {

struct TimeRange {
  Nanoseconds first;
  Nanoseconds last;

  void widen(TimeRange other) {
    *this = {.first = smaller(first, other.first), .last = larger(last, other.last)};
  }
};

/// Sorted ranges that hold every time of a set of packets, and no gap of more than max_disorder.
struct TimeCover {
  const TimeRange* ranges = nullptr;
  u32 count = 0;

  /// The earliest covered time that is not before `time`, or no_time.
  [[nodiscard]] WIREMILL_HD_INLINE Nanoseconds first_from(Nanoseconds time) const {
    u32 low = 0;
    for (u32 high = count; low < high;) {
      const u32 middle = (low + high) / 2;
      if (ranges[middle].last < time) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low == count ? no_time : larger(time, ranges[low].first);
  }
};

/// Appends ranges that cover the frames' times, in any order.
void cover_times(std::span<const packet::Frame> frames, std::vector<TimeRange>& ranges);

/// Sorts and joins ranges. The result depends only on the times that they were made from.
void normalise(std::vector<TimeRange>& ranges);

}  // namespace wiremill::flow
