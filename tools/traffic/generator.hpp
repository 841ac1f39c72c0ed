#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "traffic/capture_writer.hpp"
#include "traffic/conversations.hpp"

namespace wiremill::traffic {

struct Plan {
  CaptureStyle style;
  /// No conversation starts once the capture would reach this size, or after this long.
  double bytes = 1e18;
  double seconds = 1e9;
  /// Conversations that start in a second; for one_flow, packets.
  double rate = 20'000;
  u64 seed = 1;
};

/// What any flow meter must find in the capture.
struct Written {
  u64 packets = 0;
  u64 ip_bytes = 0;
  u64 conversations = 0;
};

using Emit = std::function<void(std::string_view)>;

/// Interleaves copies of the conversations, each with addresses of its own.
Written generate(const std::vector<Conversation>& conversations, const Plan& plan, const Emit& emit);

/// One TCP transfer in small segments that fills the whole capture. One segment in 1,000 is sent twice.
Written generate_one_flow(const Plan& plan, const Emit& emit);

}  // namespace wiremill::traffic
