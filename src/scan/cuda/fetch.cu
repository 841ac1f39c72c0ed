#include "scan/cuda/fetch.hpp"

#include <array>

#include "core/cuda/launch.cuh"

namespace wiremill::scanning::gpu {
namespace {

using cuda::warp_threads;

constexpr u32 block_warps = cuda::block_threads / warp_threads;

/// A warp for each fetch. It reads whole lines, since every request over the bus costs as much as one.
__global__ void fetch_each(const Fetch* list, u32 count, u8* text) {
  constexpr u32 line_bytes = warp_threads * sizeof(u32);
  constexpr u32 lines_at_once = 4;
  __shared__ std::array<Fetch, block_warps> fetches;
  const u32 first = blockIdx.x * block_warps;
  if (threadIdx.x < block_warps && first + threadIdx.x < count)
    fetches[threadIdx.x] = list[first + threadIdx.x];
  __syncthreads();
  if (first + threadIdx.x / warp_threads >= count) return;

  const Fetch own = fetches[threadIdx.x / warp_threads];
  const auto before = static_cast<u32>(reinterpret_cast<std::uintptr_t>(own.from) % line_bytes);
  const u8* const lines = own.from - before;
  const u32 end = before + own.size;
  for (u32 base = cuda::lane_index() * sizeof(u32); base < end; base += lines_at_once * line_bytes) {
    std::array<u32, lines_at_once> words{};
#pragma unroll
    for (u32 line = 0, at = base; line < lines_at_once; ++line, at += line_bytes) {
      if (at + sizeof(u32) > before && at < end) words[line] = *reinterpret_cast<const u32*>(lines + at);
    }
#pragma unroll
    for (u32 byte = 0; byte < lines_at_once * sizeof(u32); ++byte) {
      const u32 at = base + byte / 4 * line_bytes + byte % 4 - before;
      if (at < own.size) text[own.to + at] = static_cast<u8>(words[byte / 4] >> 8 * (byte % 4));
    }
  }
}

}  // namespace

void fetch(const cuda::Stream& stream, std::span<const Fetch> list, u8* text) {
  cuda::launch(stream, list.size() * warp_threads, fetch_each, list.data(), static_cast<u32>(list.size()),
               text);
}

}  // namespace wiremill::scanning::gpu
