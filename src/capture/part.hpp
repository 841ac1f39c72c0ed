#pragma once

#include <functional>
#include <span>

#include "packet/frame.hpp"

namespace wiremill::capture {

/// Consecutive records of the stream. Valid only during the call that receives it.
struct Part {
  u64 first_record;  ///< Counted over the whole stream.
  const u8* bytes;
  std::span<const packet::Frame> frames;
};

/// Called on several threads at once and in no fixed order. `worker` is a slot of the thread pool.
using PartConsumer = std::function<void(const Part& part, unsigned worker)>;

/// The latest time among the frames, or no_time.
inline Nanoseconds latest_time(std::span<const packet::Frame> frames) {
  Nanoseconds latest = no_time;
  for (const packet::Frame& frame : frames) latest = larger(latest, frame.time);
  return latest;
}

}  // namespace wiremill::capture
