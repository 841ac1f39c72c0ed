#pragma once

#include <cmath>

#include "core/portable.hpp"

namespace wiremill::flow {

/// A value that may be undefined.
template <class T>
struct Maybe {
  T value;
  bool defined;
};

template <class T>
WIREMILL_HD_INLINE Maybe<T> defined_if(bool defined, T value) {
  return {.value = defined ? value : T{}, .defined = defined};
}

/// Exact sums over non-negative samples, so that neither their order nor their grouping changes a result.
/// The count and the plain sum are left to the owner, which usually has them already.
template <class T>
struct Spread {
  // Two words and not a u128, whose alignment would pad every flow.
  u64 squares_low = 0;
  u64 squares_high = 0;
  T min = std::numeric_limits<T>::max();
  T max = 0;

  [[nodiscard]] WIREMILL_HD_INLINE u128 squares() const {
    return static_cast<u128>(squares_high) << 64 | squares_low;
  }

  WIREMILL_HD_INLINE void add(T sample) {
    const auto wide = static_cast<u64>(sample);
    merge({.squares_low = wide * wide,
           .squares_high = sizeof(T) > 4 ? multiply_high(wide, wide) : 0,
           .min = sample,
           .max = sample});
  }

  WIREMILL_HD_INLINE void merge(Spread other) {
    squares_low += other.squares_low;
    squares_high += other.squares_high + static_cast<u64>(squares_low < other.squares_low);
    min = smaller(min, other.min);
    max = larger(max, other.max);
  }
};

template <class T>
struct Series {
  Spread<T> spread;
  u64 sum = 0;
  u32 count = 0;

  WIREMILL_HD_INLINE void add(T sample) {
    spread.add(sample);
    sum += sample;
    ++count;
  }

  WIREMILL_HD_INLINE void merge(const Series& other) {
    spread.merge(other.spread);
    sum += other.sum;
    count += other.count;
  }

  [[nodiscard]] WIREMILL_HD_INLINE T min_or_zero() const { return count == 0 ? 0 : spread.min; }

  [[nodiscard]] WIREMILL_HD_INLINE double mean() const {
    return count == 0 ? 0 : static_cast<double>(static_cast<i64>(sum)) / count;
  }

  [[nodiscard]] WIREMILL_HD_INLINE double deviation() const { return count < 2 ? 0 : std::sqrt(variance()); }

  /// Of a sample; 0 for fewer than two values.
  [[nodiscard]] WIREMILL_HD_INLINE double variance() const {
    if (count < 2) return 0;
    // With sum = whole * count + rest, sum^2 / count = whole * (sum + rest) + rest^2 / count. The large
    // terms then cancel in integers, where nothing is lost.
    const u64 whole = sum / count;
    const u64 rest = sum % count;
    const u128 about_whole = spread.squares() - static_cast<u128>(whole) * (sum + rest);
    const double squares = static_cast<double>(static_cast<u64>(about_whole >> 64)) * 0x1p64 +
                           static_cast<double>(static_cast<u64>(about_whole));
    const double correction = static_cast<double>(static_cast<i64>(rest * rest)) / count;
    return larger(squares - correction, 0.0) / (count - 1);
  }
};

}  // namespace wiremill::flow
