#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>

#include "quantile/cuda/sweep.cuh"

namespace wiremill::quantile::gpu {
namespace {

template <class Stored>
__global__ void read(Run<Stored> run, u64 first_place, u64* places, u32 count) {
  const std::size_t at = cuda::thread_index();
  if (at < count) places[at] = key_of(static_cast<Working<Stored>>(run[places[at] - first_place]));
}

template <class Stored>
__global__ void __launch_bounds__(sweep_threads)
    count(Run<Stored> run, Grid grid, u64* bins, Totals* totals) {
  __shared__ u32 counts[all_bins];
  for (u32 bin = threadIdx.x; bin < all_bins; bin += sweep_threads) counts[bin] = 0;
  __syncthreads();
  Extremes<Working<Stored>> extremes;
  sweep(run, [&](Working<Stored> value, bool exists) {
    if (!exists) return;
    extremes.add(value);
    atomicAdd(&counts[grid.bin_of(value)], 1);
  });
  __syncthreads();
  for (u32 bin = threadIdx.x; bin < all_bins; bin += sweep_threads) {
    if (counts[bin] != 0) add_to(bins[bin], counts[bin]);
  }
  publish(extremes, *totals);
}

/// Each warp gathers keys in shared memory, because all warps of the GPU take turns at the list's end.
template <class Stored>
__global__ void __launch_bounds__(sweep_threads) sift(Run<Stored> run, Sieve sieve, Totals* totals) {
  using K = Key<Working<Stored>>;
  constexpr u32 stage_keys = 1536 / sizeof(K);
  __shared__ u16 targets_by_bin[all_bins];
  __shared__ K stages[sweep_threads / warp_threads][stage_keys];
  for (u32 bin = threadIdx.x; bin < all_bins; bin += sweep_threads)
    targets_by_bin[bin] = sieve.targets_by_bin[bin];
  __syncthreads();

  K* const stage = stages[threadIdx.x / warp_threads];
  u32 staged = 0;
  const auto flush = [&] {
    const u64 first = __shfl_sync(all_lanes, lane_index() == 0 ? add_to(totals->listed, staged) : 0, 0);
    __syncwarp();
#pragma unroll 1
    for (u32 at = lane_index(); at < staged && first + at < sieve.room; at += warp_threads)
      static_cast<K*>(sieve.taken)[first + at] = stage[at];
    __syncwarp();
    staged = 0;
  };
  sweep(run, [&](Working<Stored> value, bool exists) {
    const u16 target = targets_by_bin[sieve.grid.bin_of(value)];
    const bool is_taken =
        exists && target != no_target && key_of(value) != __ldg(&sieve.targets[target].commonest);
    const u32 takers = __ballot_sync(all_lanes, is_taken);
    if (takers == 0) return;
    if (is_taken) stage[staged + __popc(takers & ((1U << lane_index()) - 1))] = key_of(value);
    staged += __popc(takers);
    if (staged > stage_keys - warp_threads) flush();
  });
  if (staged != 0) flush();
}

template <class K>
__global__ void find(const K* sorted, u32 size, const Target* targets, const Wanted* wanted, u32 count,
                     u64* keys) {
  const std::size_t at = cuda::thread_index();
  if (at >= count) return;
  const Target target = targets[wanted[at].target];
  const K* const begin =
      thrust::lower_bound(thrust::seq, sorted, sorted + size, static_cast<K>(target.first));
  const K* const end = thrust::upper_bound(thrust::seq, begin, sorted + size, static_cast<K>(target.last));
  keys[at] = target.key_at(wanted[at].place, end - begin, [&](u64 place) { return u64{begin[place]}; });
}

}  // namespace

void read_keys(const cuda::Stream& stream, const Values& values, u64 first_place, u64* places, u32 count) {
  visit_number(values.type, [&]<class Stored>(Stored) {
    cuda::launch(stream, count, read<Stored>, Run<Stored>(values), first_place, places, count);
  });
}

void count_bins(const cuda::Stream& stream, const Values& values, const Grid& grid, u64* bins,
                Totals* totals) {
  visit_number(values.type, [&]<class Stored>(Stored) {
    launch_sweep(stream, 0, count<Stored>, values, grid, bins, totals);
  });
}

void take_out(const cuda::Stream& stream, const Values& values, const Sieve& sieve, Totals* totals) {
  visit_number(values.type,
               [&]<class Stored>(Stored) { launch_sweep(stream, 0, sift<Stored>, values, sieve, totals); });
}

template <class K>
void find_wanted(const cuda::Stream& stream, const K* sorted, u32 size, const Target* targets,
                 const Wanted* wanted, u32 count, u64* keys) {
  cuda::launch(stream, count, find<K>, sorted, size, targets, wanted, count, keys);
}

template void find_wanted(const cuda::Stream&, const u32*, u32, const Target*, const Wanted*, u32, u64*);
template void find_wanted(const cuda::Stream&, const u64*, u32, const Target*, const Wanted*, u32, u64*);

}  // namespace wiremill::quantile::gpu
