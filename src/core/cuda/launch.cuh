#pragma once

#include "core/cuda/runtime.hpp"
#include "core/portable.hpp"

namespace wiremill::cuda {

inline constexpr unsigned block_threads = 128;
inline constexpr unsigned warp_threads = 32;
inline constexpr unsigned all_lanes = ~0U;

__device__ inline std::size_t thread_index() { return std::size_t{blockIdx.x} * block_threads + threadIdx.x; }
__device__ inline unsigned lane_index() { return threadIdx.x % warp_threads; }

/// How many blocks of a kernel the GPU holds at once.
template <class Kernel>
std::size_t resident_blocks(Kernel kernel, unsigned threads, std::size_t shared_bytes) {
  int blocks = 0;
  int processors = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes),
        "plan a kernel");
  check(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0), "describe itself");
  return larger<std::size_t>(blocks, 1) * processors;
}

/// Runs a kernel on at least `threads` threads, in whole blocks.
template <class... Parameters, class... Arguments>
void launch(const Stream& stream, std::size_t threads, void (*kernel)(Parameters...),
            const Arguments&... arguments) {
  if (threads == 0) return;
  kernel<<<divide_up(threads, block_threads), block_threads, 0, stream.get()>>>(arguments...);
  check(cudaGetLastError(), "start a kernel");
}

}  // namespace wiremill::cuda
