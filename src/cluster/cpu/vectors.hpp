// Scores from 16-bit integers, which vector units multiply twice as fast as floats.
#pragma once

#include <array>
#include <cmath>

#include "cluster/tolerance.hpp"

namespace wiremill::cluster::cpu {

/// Every row and centre is stretched to this length and rounded, so that their product fits in 31 bits.
inline constexpr float rounded_length = 32'000;

/// Rounding moves each of the two by at most half a unit in each column.
inline float relative_tolerance(std::size_t columns) {
  return 1.01F * std::sqrt(static_cast<float>(columns)) / rounded_length + 0x1p-20F;
}

/// Shorter rows than 2^-30 are stretched less.
inline constexpr float absolute_tolerance = 0x1p-36F;

/// Rows are scored in multiples of this, and padded with zeros to multiples of column_multiple.
inline constexpr u32 tile_rows = 6;
inline constexpr u32 column_multiple = 16;
inline constexpr u32 batch_rows = 8 * tile_rows;

/// Rounded rows.
struct Batch {
  u32 rows;
  /// Values from one row to the next.
  u32 stride;
  i16* values;
  /// What a unit of each row stands for.
  float* units;
  float* squared_lengths;
  /// For each row, the place of another that is needed soon, and its size.
  const void* const* coming;
  std::size_t coming_bytes;
};

/// Rounded centres, padded to whole vectors with centres that are infinitely far.
struct Panels {
  u32 centres;
  u32 column_pairs;
  /// By vector of centres, then by pair of columns, then by centre.
  const i32* pairs;
  /// Times -2.
  const float* units;
  const float* squared_lengths;
};

/// For each row of a batch.
struct Shortlists {
  std::array<float, batch_rows> best;
  /// The centres whose scores are up to this may be the nearest: so many, and this one if it is alone.
  std::array<float, batch_rows> threshold;
  std::array<u32, batch_rows> count;
  std::array<u32, batch_rows> centre;
  /// The least score of the others.
  std::array<float, batch_rows> next;
};

struct Loops {
  u32 lanes;
  /// `rows` has the batch's stride.
  void (*round)(const float* rows, const Batch& batch);
  void (*score)(const Batch& batch, const Panels& panels, float* scores);
  void (*shortlist)(const Batch& batch, const float* scores, u32 centres, const Tolerance& tolerance,
                    Shortlists& out);
};

Loops widest_loops(u32 most_bits = 512);

}  // namespace wiremill::cluster::cpu
