#include "quantile/cuda/sweep.cuh"

namespace wiremill::quantile::gpu {
namespace {

/// For each sign. At the usual scale they span 64 octaves; the values outside are counted in global memory.
constexpr u32 window_slots = 4096;

template <class Stored>
using RealOf = std::conditional_t<std::is_same_v<Stored, float>, float, double>;

__device__ std::size_t cell_of(i32 index, u32 scale, u32 is_negative) {
  return 2 * (index + (octaves_below_one << scale)) + is_negative;
}

template <class Real>
__device__ bool is_normal(Key<Real> magnitude) {
  return magnitude - smallest_normal_bits<Real> < infinity_bits<Real> - smallest_normal_bits<Real>;
}

/// The first slot of a window around a sample's mean. It holds no slot that another than a normal number has.
template <class Stored, class Real>
__device__ u32 place_window(const Run<Stored>& run, const BucketTable<Real>& table) {
  __shared__ u32 sum;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  const auto magnitude = magnitude_of(static_cast<Real>(run[run.count * threadIdx.x / sweep_threads]));
  if (is_normal<Real>(magnitude)) atomicAdd(&sum, static_cast<u32>(table.slot_of(magnitude)));
  const u32 sampled = __syncthreads_count(is_normal<Real>(magnitude));
  const u32 centre = sampled != 0 ? sum / sampled : table.slot_of_one();
  return larger(centre, window_slots / 2 + (1U << table.scale)) - window_slots / 2;
}

template <class Stored>
__global__ void __launch_bounds__(sweep_threads)
    count(Run<Stored> run, BucketTable<RealOf<Stored>> given, u64* cells, Totals* totals) {
  using Real = RealOf<Stored>;
  using Bits = Key<Real>;
  extern __shared__ u64 shared[];
  auto* const window = reinterpret_cast<u32*>(shared);
  auto* const corrections = reinterpret_cast<Bits*>(window + 2 * window_slots);
  for (u32 at = threadIdx.x; at < 2 * window_slots; at += sweep_threads) window[at] = 0;
  for (i32 at = threadIdx.x; at < given.cells(); at += sweep_threads) corrections[at] = given.corrections[at];
  const BucketTable<Real> table{.corrections = corrections, .scale = given.scale};
  const u32 first_slot = place_window(run, table);
  const u32 slots = smaller<u32>(window_slots, table.slot_of(infinity_bits<Real>) - first_slot);

  Real least = std::numeric_limits<Real>::infinity();
  Real greatest = -least;
  u32 zeros = 0;
  u32 nans = 0;
  u32 infinities = 0;
  sweep(run, [&](Stored stored, bool exists) {
    if (!exists) return;
    const auto value = static_cast<Real>(stored);
    const Bits magnitude = magnitude_of(value);
    const u32 is_negative = std::bit_cast<Bits>(value) >> (8 * sizeof(Real) - 1);
    const u32 slot = static_cast<u32>(table.slot_of(magnitude)) - first_slot;
    if (slot < slots) {
      atomicAdd(&window[is_negative * window_slots + slot], 1);
    } else if (magnitude == 0) {
      ++zeros;
    } else if (is_finite(value)) {
      add_to(cells[cell_of(table.index_of(magnitude), table.scale, is_negative)], 1);
    } else {
      nans += is_nan(value);
      infinities += !is_nan(value);
      return;
    }
    least = fmin(least, value);
    greatest = fmax(greatest, value);
  });

  __syncthreads();
  for (u32 at = threadIdx.x; at < 2 * window_slots; at += sweep_threads) {
    const i32 index = static_cast<i32>(first_slot + at % window_slots) - table.slot_of_one();
    if (window[at] != 0) add_to(cells[cell_of(index, table.scale, at / window_slots)], window[at]);
  }
  publish(Extremes<Real>{.least = key_of(least), .greatest = key_of(greatest)}, *totals);
  const auto add_up = [](u64& total, u64 own) {
    for (unsigned distance = warp_threads / 2; distance != 0; distance /= 2)
      own += __shfl_down_sync(all_lanes, own, distance);
    if (lane_index() == 0 && own != 0) add_to(total, own);
  };
  add_up(totals->zeros, zeros);
  add_up(totals->nans, nans);
  add_up(totals->infinities, infinities);
}

__global__ void list_cells(const u64* cells, u32 scale, Histogram::Bucket* list, Totals* totals) {
  const std::size_t cell = cuda::thread_index();
  if (cell >= bucket_cells(scale) || cells[cell] == 0) return;
  list[add_to(totals->listed, 1)] = {.sign = cell % 2 == 0 ? 1 : -1,
                                     .index = static_cast<i32>(cell / 2) - (octaves_below_one << scale),
                                     .count = cells[cell]};
}

}  // namespace

void count_buckets(const cuda::Stream& stream, const Values& values, const void* corrections, u32 scale,
                   u64* cells, Totals* totals) {
  visit_number(values.type, [&]<class Stored>(Stored) {
    using Bits = Key<RealOf<Stored>>;
    const BucketTable<RealOf<Stored>> table{.corrections = static_cast<const Bits*>(corrections),
                                            .scale = scale};
    constexpr int most_shared_bytes = 2 * window_slots * sizeof(u32) + (sizeof(Bits) << (max_scale + 1));
    cuda::check(
        cudaFuncSetAttribute(count<Stored>, cudaFuncAttributeMaxDynamicSharedMemorySize, most_shared_bytes),
        "set up a kernel");
    launch_sweep(stream, 2 * window_slots * sizeof(u32) + table.cells() * sizeof(Bits), count<Stored>, values,
                 table, cells, totals);
  });
}

void list_buckets(const cuda::Stream& stream, const u64* cells, u32 scale, Histogram::Bucket* list,
                  Totals* totals) {
  cuda::launch(stream, bucket_cells(scale), list_cells, cells, scale, list, totals);
}

}  // namespace wiremill::quantile::gpu
