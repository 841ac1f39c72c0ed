// Numbers as unsigned integers that have the same order.
#pragma once

#include <bit>
#include <limits>
#include <type_traits>

#include "core/portable.hpp"

namespace wiremill::quantile {

/// T is one of the working types: float, double, i64 or u64.
template <class T>
using Key = std::conditional_t<sizeof(T) == 4, u32, u64>;

template <class T>
inline constexpr Key<T> sign_bit = Key<T>{1} << (8 * sizeof(T) - 1);

template <class Real>
inline constexpr u32 mantissa_bits = std::numeric_limits<Real>::digits - 1;

template <class Real>
inline constexpr Key<Real> smallest_normal_bits = Key<Real>{1} << mantissa_bits<Real>;

template <class Real>
inline constexpr Key<Real> infinity_bits = sign_bit<Real> - smallest_normal_bits<Real>;

/// The bits without the sign.
template <class Real>
WIREMILL_HD_INLINE Key<Real> magnitude_of(Real value) {
  return std::bit_cast<Key<Real>>(value) & ~sign_bit<Real>;
}

template <class T>
WIREMILL_HD_INLINE bool is_finite(T value) {
  if constexpr (std::is_floating_point_v<T>) return magnitude_of(value) < infinity_bits<T>;
  return true;
}

template <class T>
WIREMILL_HD_INLINE bool is_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) return magnitude_of(value) > infinity_bits<T>;
  return false;
}

/// All ones if the top bit is set. Conditions become branches, which can keep a compiler from using vectors.
template <class Bits>
WIREMILL_HD_INLINE Bits spread_top_bit(Bits bits) {
  return static_cast<std::make_signed_t<Bits>>(bits) >> (8 * sizeof(Bits) - 1);
}

template <class T>
WIREMILL_HD_INLINE Key<T> ones_unless_finite(T value) {
  if constexpr (std::is_floating_point_v<T>)
    return spread_top_bit(infinity_bits<T> - 1 - magnitude_of(value));
  return 0;
}

/// Both zeros have one key.
template <class T>
WIREMILL_HD_INLINE Key<T> key_of(T value) {
  const auto bits = std::bit_cast<Key<T>>(value);
  if constexpr (std::is_floating_point_v<T>)
    return (magnitude_of(value) ^ spread_top_bit(bits)) - spread_top_bit(bits) + sign_bit<T>;
  return std::is_signed_v<T> ? bits ^ sign_bit<T> : bits;
}

template <class T>
WIREMILL_HD_INLINE T value_of(u64 wide_key) {
  const auto key = static_cast<Key<T>>(wide_key);
  if constexpr (std::is_floating_point_v<T>)
    return std::bit_cast<T>(key < sign_bit<T> ? -key : key - sign_bit<T>);
  return std::bit_cast<T>(std::is_signed_v<T> ? key ^ sign_bit<T> : key);
}

/// The keys of the least and the greatest finite value.
template <class T>
struct Extremes {
  Key<T> least = ~Key<T>{0};
  Key<T> greatest = 0;

  WIREMILL_HD_INLINE void add_finite(T value) {
    least = smaller(least, key_of(value));
    greatest = larger(greatest, key_of(value));
  }

  WIREMILL_HD_INLINE void add(T value) {
    const Key<T> ignored = ones_unless_finite(value);
    least = smaller<Key<T>>(least, key_of(value) | ignored);
    greatest = larger<Key<T>>(greatest, key_of(value) & ~ignored);
  }

  WIREMILL_HD_INLINE void add(const Extremes& other) {
    least = smaller(least, other.least);
    greatest = larger(greatest, other.greatest);
  }
};

}  // namespace wiremill::quantile
