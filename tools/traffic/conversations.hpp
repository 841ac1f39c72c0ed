// Conversations that the generator makes copies of.
#pragma once

#include <filesystem>
#include <vector>

#include "traffic/frames.hpp"

namespace wiremill::traffic {

struct Step {
  Nanoseconds offset;  ///< From the conversation's start.
  Bytes frame;
  u32 ip_bytes;
};

struct Conversation {
  std::vector<Step> steps;
  double weight = 1;
  /// Where, in every frame, the last four bytes of the source and of the destination address lie.
  std::size_t source_at = 26;
  std::size_t destination_at = 30;
};

struct Wrapping {
  bool ipv6 = false;
  bool vxlan = false;
};

/// Web requests with a little loss, name look-ups and pings.
std::vector<Conversation> everyday_conversations(Wrapping wrapping, u64 seed);

/// Downloads in full-size packets.
std::vector<Conversation> downloads(Wrapping wrapping, u64 seed);

/// One unanswered SYN.
std::vector<Conversation> probes(Wrapping wrapping);

/// The plain IPv4 TCP and UDP conversations of real captures, with pauses cut to two seconds. Each is
/// weighted by the fourth root of its size, which gives a mix of many short flows and a few long ones.
std::vector<Conversation> recorded_conversations(const std::filesystem::path& folder);

}  // namespace wiremill::traffic
