#pragma once

#include "cluster/arithmetic.hpp"
#include "core/cuda/runtime.hpp"
#include "wiremill/table.hpp"

namespace wiremill::cluster::gpu {

/// Consecutive rows in GPU memory, fewer than 2^31, with their weights (or null) and their labels.
struct Window {
  const void* data;
  Type type;
  u32 rows;
  u32 columns;
  const double* weights;
  i32* labels;
};

/// Tensor cores multiply 16 columns at a time, and a warp scores 16 centres at a time.
inline constexpr u32 slab_columns = 16;
inline constexpr u32 group_centres = 16;
/// A warp holds this many slabs of its rows at most. Wider rows are read again for each group of centres.
inline constexpr u32 most_slabs = 8;

constexpr u32 slabs_for(u32 columns) {
  const auto slabs = static_cast<u32>(divide_up(columns, slab_columns));
  return slabs <= most_slabs ? slabs : static_cast<u32>(round_up(slabs, most_slabs));
}

struct Targets {
  u32 count;
  u32 columns;
  u32 slabs;
  double scale;
  const double* centres;
  /// Padded with zeros to whole slabs. The second is a copy as floats.
  const double* origin;
  const float* float_origin;
  /// These are written by prepare(), for whole groups: -2 c as two float16 in the order of the tensor cores,
  /// and |c|^2.
  uint4* fragments;
  float* squared_lengths;
};

struct Tie {
  u32 row;
  float threshold;
};

struct Counts {
  u64 changed;
  u32 ties;
};

/// Where a step's results go.
struct Ledger {
  Counts* counts;
  /// With room for every row of a window.
  Tie* ties;
  /// Null, or `copies` sets of Sums that blocks take in turn, so that they wait less for each other.
  i64* sums;
  u32 copies;
  const double* units;
  double fraction_unit;
};

void prepare(const cuda::Stream& stream, const Targets& targets);

/// Ledger::counts->ties must be 0 before.
void step(const cuda::Stream& stream, const Window& window, const Targets& targets, const Ledger& ledger);

/// Adds up the copies of `size` sums.
void add_copies(const cuda::Stream& stream, const i64* copies, u32 count, std::size_t size, i64* sums);

void measure(const cuda::Stream& stream, const Window& window, const double* centres,
             double* squared_distances);

/// The window starts with a block.
void survey(const cuda::Stream& stream, const Window& window, Moments* moments);

void gather(const cuda::Stream& stream, const void* data, Type type, u32 columns, const u64* rows,
            std::size_t count, double* out);

}  // namespace wiremill::cluster::gpu
