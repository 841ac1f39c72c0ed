#pragma once

#include <span>

#include "core/cuda/runtime.hpp"
#include "core/portable.hpp"

namespace wiremill::scanning::gpu {

struct alignas(16) Fetch {
  const u8* from;
  u32 to;
  u32 size;
};

/// Gathers bytes into `text` on the GPU. They and the list lie in pinned host memory.
void fetch(const cuda::Stream& stream, std::span<const Fetch> list, u8* text);

}  // namespace wiremill::scanning::gpu
