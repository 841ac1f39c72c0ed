// The kernels, each of which adds one run of values on the GPU to a result there.
#pragma once

#include "core/cuda/runtime.hpp"
#include "quantile/buckets.hpp"
#include "quantile/grid.hpp"
#include "wiremill/quantile.hpp"

namespace wiremill::quantile::gpu {

/// Starts as zeros.
struct Totals {
  u64 zeros;
  u64 nans;
  u64 infinities;
  /// The complement of the least key, so that zero stands for none.
  u64 not_least;
  u64 greatest;
  /// Of a list of buckets, or of keys that were taken out.
  u64 listed;
};

/// A positive and a negative count for every bucket that a double can have.
constexpr std::size_t bucket_cells(u32 scale) {
  return std::size_t{2} * (octaves_below_one + octaves_above_one) << scale;
}

/// `corrections` are those of the BucketTable of the values' real type.
void count_buckets(const cuda::Stream& stream, const Values& values, const void* corrections, u32 scale,
                   u64* cells, Totals* totals);

/// Lists the cells that are not zero, in any order.
void list_buckets(const cuda::Stream& stream, const u64* cells, u32 scale, Histogram::Bucket* list,
                  Totals* totals);

/// Replaces places among the values by the keys there.
void read_keys(const cuda::Stream& stream, const Values& values, u64 first_place, u64* places, u32 count);

void count_bins(const cuda::Stream& stream, const Values& values, const Grid& grid, u64* bins,
                Totals* totals);

struct Sieve {
  Grid grid;
  const u16* targets_by_bin;
  const Target* targets;
  /// For this many keys of the working type. Those beyond are only counted.
  u64 room;
  void* taken;
};

void take_out(const cuda::Stream& stream, const Values& values, const Sieve& sieve, Totals* totals);

/// `sorted` holds all that was taken out.
template <class K>
void find_wanted(const cuda::Stream& stream, const K* sorted, u32 size, const Target* targets,
                 const Wanted* wanted, u32 count, u64* keys);

}  // namespace wiremill::quantile::gpu
