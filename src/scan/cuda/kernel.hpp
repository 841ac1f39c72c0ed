#pragma once

#include "core/cuda/runtime.hpp"
#include "scan/walk.hpp"

namespace wiremill::scanning::gpu {

inline constexpr u32 max_text_bytes = 1U << 29;

/// Where a kernel leaves its hits, in no order.
struct HitList {
  Hit* hits;
  u32 capacity;
  /// Starts at zero. If it ends above the capacity, the search was given up.
  unsigned long long* count;
};

void find_hits(const cuda::Stream& stream, const Tables& tables, const Text& text, const HitList& list);

}  // namespace wiremill::scanning::gpu
