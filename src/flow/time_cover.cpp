#include "flow/time_cover.hpp"

#include <algorithm>

#include "flow/rules.hpp"

namespace wiremill::flow {
namespace {

bool absorb(TimeRange& range, TimeRange other) {
  if (other.first - range.last > max_disorder || range.first - other.last > max_disorder) return false;
  range.widen(other);
  return true;
}

}  // namespace

void cover_times(std::span<const packet::Frame> frames, std::vector<TimeRange>& ranges) {
  TimeRange all{.first = end_of_time, .last = no_time};
  for (const packet::Frame& frame : frames) all.widen({.first = frame.time, .last = frame.time});
  if (all.first != no_time && all.last - max_disorder <= all.first && !frames.empty()) {
    ranges.push_back(all);
    return;
  }
  // Two open ranges, because interfaces with different clocks take turns packet by packet.
  TimeRange current{.first = no_time, .last = no_time};
  TimeRange other = current;
  for (const packet::Frame& frame : frames) {
    if (frame.time == no_time) continue;
    const TimeRange point{.first = frame.time, .last = frame.time};
    if (current.first != no_time && absorb(current, point)) continue;
    std::swap(current, other);
    if (current.first != no_time && absorb(current, point)) continue;
    if (current.first != no_time) ranges.push_back(current);
    current = point;
  }
  if (other.first != no_time) ranges.push_back(other);
  if (current.first != no_time) ranges.push_back(current);
}

void normalise(std::vector<TimeRange>& ranges) {
  std::ranges::sort(ranges, {}, &TimeRange::first);
  std::size_t kept = 0;
  for (const TimeRange range : ranges) {
    if (kept == 0 || !absorb(ranges[kept - 1], range)) ranges[kept++] = range;
  }
  ranges.resize(kept);
}

}  // namespace wiremill::flow
