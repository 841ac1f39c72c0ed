// What the kernels that read every value share.
#pragma once

#include "core/cuda/launch.cuh"
#include "quantile/cuda/kernels.hpp"
#include "quantile/series.hpp"

namespace wiremill::quantile::gpu {

using cuda::all_lanes;
using cuda::lane_index;
using cuda::warp_threads;

inline constexpr unsigned sweep_threads = 512;

template <class Stored>
struct Run {
  const Stored* values;
  std::size_t count;
  std::ptrdiff_t stride;

  explicit Run(const Values& given)
      : values(static_cast<const Stored*>(given.column.values)), count(given.count), stride(given.stride) {}

  __device__ Stored operator[](std::size_t at) const {
    return values[static_cast<std::ptrdiff_t>(at) * stride];
  }
};

template <class Stored>
using Working =
    std::conditional_t<std::is_floating_point_v<Stored> || std::is_same_v<Stored, u64>, Stored, i64>;

/// Calls visit(value, exists) for the grid's share of values, with all lanes of a warp at once.
template <class Stored, class Visit>
__device__ void sweep(const Run<Stored>& run, Visit visit) {
  const auto one_by_one = [&](std::size_t begin, std::size_t end) {
    const std::size_t threads = std::size_t{gridDim.x} * sweep_threads;
    for (std::size_t at = begin + std::size_t{blockIdx.x} * sweep_threads + threadIdx.x;
         at - lane_index() < end; at += threads)
      visit(at < end ? run[at] : Stored{}, at < end);
  };
  std::size_t done = 0;
  if constexpr (sizeof(Stored) >= 4) {
    // Memory reaches its rate only with several wide loads under way for each thread.
    constexpr unsigned loads = 4;
    constexpr unsigned items = sizeof(uint4) / sizeof(Stored);
    constexpr unsigned tile_values = sweep_threads * loads * items;
    if (run.stride == 1 && run.count >= tile_values + items) {
      const std::size_t head = -reinterpret_cast<std::uintptr_t>(run.values) % sizeof(uint4) / sizeof(Stored);
      const std::size_t tiles = (run.count - head) / tile_values;
      one_by_one(0, head);
      for (std::size_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
        const auto* words =
            reinterpret_cast<const uint4*>(run.values + head + tile * tile_values) + threadIdx.x;
        Stored loaded[loads * items];
#pragma unroll
        for (unsigned load = 0; load < loads; ++load) {
          const uint4 word = __ldcs(words + load * sweep_threads);
          memcpy(loaded + load * items, &word, sizeof word);
        }
#pragma unroll
        for (const Stored value : loaded) visit(value, true);
      }
      done = head + tiles * tile_values;
    }
  }
  one_by_one(done, run.count);
}

__device__ inline u64 add_to(u64& total, u64 amount) {
  return atomicAdd(reinterpret_cast<unsigned long long*>(&total), amount);
}

/// For all lanes of a warp.
template <class T>
__device__ void publish(Extremes<T> extremes, Totals& totals) {
  for (unsigned distance = warp_threads / 2; distance != 0; distance /= 2) {
    extremes.add(Extremes<T>{.least = __shfl_down_sync(all_lanes, extremes.least, distance),
                             .greatest = __shfl_down_sync(all_lanes, extremes.greatest, distance)});
  }
  if (lane_index() != 0 || extremes.least > extremes.greatest) return;
  atomicMax(reinterpret_cast<unsigned long long*>(&totals.not_least), ~u64{extremes.least});
  atomicMax(reinterpret_cast<unsigned long long*>(&totals.greatest), extremes.greatest);
}

/// Runs as many blocks as the GPU holds at once, or as the values are worth.
template <class Stored, class... Parameters, class... Arguments>
void launch_sweep(const cuda::Stream& stream, std::size_t shared_bytes,
                  void (*kernel)(Run<Stored>, Parameters...), const Values& values,
                  const Arguments&... arguments) {
  constexpr std::size_t least_block_values = 16 << 10;

  const auto blocks = smaller<std::size_t>(cuda::resident_blocks(kernel, sweep_threads, shared_bytes),
                                           divide_up(values.count, least_block_values));
  kernel<<<blocks, sweep_threads, shared_bytes, stream.get()>>>(Run<Stored>(values), arguments...);
  cuda::check(cudaGetLastError(), "start a kernel");
}

}  // namespace wiremill::quantile::gpu
