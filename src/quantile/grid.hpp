// The bins that one pass of a selection counts in, and the rule for what a second pass finds.
#pragma once

#include "quantile/ordering.hpp"

namespace wiremill::quantile {

/// Bins rise with the keys. The first holds all keys below the grid's range, and bin_above all beyond it.
inline constexpr u32 inner_bins = 8192;
inline constexpr u32 bin_above = inner_bins + 1;
inline constexpr u32 bin_of_infinities = bin_above + 1;
inline constexpr u32 bin_of_nans = bin_above + 2;
inline constexpr u32 all_bins = bin_of_nans + 1;

/// The keys of floats are logarithmic already, so their bins are equally wide. Those of integers widen with
/// the distance from `first`, since counts and sizes have heavy tails.
struct Grid {
  u64 first = 0;
  u64 last = 0;
  /// For floats: keys that all count as `gap`. Most keys lie around zero, where there are no values.
  u64 gap = 0;
  u64 gap_size = 0;
  /// For floats, the low bits that a bin ignores; for integers, the high bits that it keeps.
  u32 bits = 0;

  template <class T>
  [[nodiscard]] WIREMILL_HD_INLINE u32 bin_of_key(Key<T> key) const {
    using K = Key<T>;
    K distance = key - static_cast<K>(first);
    if constexpr (std::is_floating_point_v<T>) {
      distance -= smaller<K>(larger<K>(key, gap) - static_cast<K>(gap), gap_size);
      distance >>= bits;
    } else {
      const K dropped = larger<K>(64 - leading_zeros(distance | 1), bits) - bits;
      distance = (dropped << (bits - 1)) + (distance >> dropped);
    }
    const K inner = key > static_cast<K>(last) ? bin_above : distance + 1;
    return static_cast<u32>(key < static_cast<K>(first) ? 0 : inner);
  }

  template <class T>
  [[nodiscard]] WIREMILL_HD_INLINE u32 bin_of(T value) const {
    const u32 bin = bin_of_key<T>(key_of(value));
    return is_finite(value) ? bin : bin_of_infinities + (is_nan(value) ? 1 : 0);
  }
};

/// A bin that holds a wanted rank. A second pass takes its values out, except those with its commonest key,
/// which may be most of the data.
struct Target {
  u64 first;
  u64 last;
  u64 commonest;
  u64 count;
  u32 bin;

  /// The key at a place in the bin, counted from 0. `taken_at` gives the keys that were taken, in order.
  template <class TakenAt>
  [[nodiscard]] WIREMILL_HD u64 key_at(u64 place, u64 taken, const TakenAt& taken_at) const {
    const u64 left = count - taken;
    if (place < taken && taken_at(place) < commonest) return taken_at(place);
    if (place >= left && taken_at(place - left) > commonest) return taken_at(place - left);
    return commonest;
  }
};

struct Wanted {
  u32 target;
  u64 place;
};

inline constexpr u16 no_target = 0xffff;

}  // namespace wiremill::quantile
