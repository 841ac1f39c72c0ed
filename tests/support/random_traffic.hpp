#pragma once

#include <vector>

#include "traffic/frames.hpp"

namespace wiremill::test {

struct TimedFrame {
  Nanoseconds time;
  traffic::Bytes frame;
};

struct TrafficMix {
  u64 seed = 1;
  std::size_t packets = 3000;
  u32 keys = 40;
  /// Pauses of seconds and minutes come about once in this many packets.
  u32 packets_per_pause = 100;
};

/// Unruly traffic in time order, with no two times equal: TCP with every flag, resends and reordering, UDP,
/// ICMP, fragments, tunnels and frames that are not IP. A few keys carry most of it.
std::vector<TimedFrame> random_traffic(const TrafficMix& mix);

/// Moves frames by a few places, but never past one that is more than a second away.
void shuffle_locally(std::vector<TimedFrame>& frames, u64 seed, std::size_t reach);

traffic::Bytes capture_of(const std::vector<TimedFrame>& frames, bool pcapng = false);

}  // namespace wiremill::test
