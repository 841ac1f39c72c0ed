// The bucket of a number, from its bits and a table of boundaries.
#pragma once

#include "quantile/ordering.hpp"

namespace wiremill::quantile {

inline constexpr int min_scale = -10;
inline constexpr int max_scale = 10;

/// Octaves from 1 down to the bucket of the smallest double, and up to that of the largest.
inline constexpr i32 octaves_below_one = 1075;
inline constexpr i32 octaves_above_one = 1024;

/// The top bits of a float rise almost as its logarithm does. The mantissa's range is cut into cells, two for
/// each bucket so that none holds two boundaries, and each cell has a correction that moves its boundary to
/// where those bits carry.
template <class Real>
struct BucketTable {
  using Bits = Key<Real>;

  const Bits* corrections;
  u32 scale;

  [[nodiscard]] WIREMILL_HD_INLINE i32 cells() const { return 2 << scale; }

  /// For the magnitude of a normal number, its index plus slot_of_one().
  [[nodiscard]] WIREMILL_HD_INLINE Bits slot_of(Bits magnitude) const {
    const u32 shift = mantissa_bits<Real> - scale;
    // Vector instructions gather only by signed indexes.
    using Index = std::make_signed_t<Bits>;
    const Index cell = static_cast<Index>(magnitude) >> (shift - 1) & static_cast<Index>(cells() - 1);
    return (magnitude + corrections[cell]) >> shift;
  }

  [[nodiscard]] WIREMILL_HD_INLINE i32 slot_of_one() const {
    return (std::numeric_limits<Real>::max_exponent - 1) << scale;
  }

  /// Of any finite magnitude but zero.
  [[nodiscard]] WIREMILL_HD_INLINE i32 index_of(Bits magnitude) const {
    const int missing_bits = larger(0, leading_zeros(magnitude) - leading_zeros(smallest_normal_bits<Real>));
    return static_cast<i32>(slot_of(magnitude << missing_bits)) - slot_of_one() - (missing_bits << scale);
  }
};

/// In host memory, for a scale from 0 to max_scale.
template <class Real>
BucketTable<Real> bucket_table(int scale);

/// The doubles that a bucket holds, both ends included. There may be none among the subnormal numbers.
struct BucketRange {
  double first;
  double last;
};

BucketRange range_of_bucket(int scale, i32 index);

}  // namespace wiremill::quantile
