// What code that is compiled for both host and device builds on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#ifdef __CUDACC__
#define WIREMILL_HD __host__ __device__
#else
#define WIREMILL_HD
#endif

// For the per-packet path, where a call would force a struct out of registers.
#define WIREMILL_HD_INLINE WIREMILL_HD inline __attribute__((always_inline))

// Before a loop whose stores touch nothing that it loads in another turn, so that it can use vectors.
#ifdef __clang__
#define WIREMILL_INDEPENDENT
#else
#define WIREMILL_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace wiremill {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using u128 = __uint128_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;

/// A time since 1970, or a span of time. Times are never negative, so their differences cannot overflow.
using Nanoseconds = i64;

inline constexpr Nanoseconds one_second = 1'000'000'000;
inline constexpr Nanoseconds no_time = -1;
inline constexpr Nanoseconds end_of_time = std::numeric_limits<Nanoseconds>::max();

// std::min and std::max take references, which device code cannot bind to a host constant.
template <class T>
WIREMILL_HD constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
WIREMILL_HD constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

/// && and || without their branches, for conditions that a processor cannot predict.
template <class... Conditions>
WIREMILL_HD_INLINE bool all_of(Conditions... conditions) {
  return (static_cast<unsigned>(conditions) & ...) != 0;
}

template <class... Conditions>
WIREMILL_HD_INLINE bool any_of(Conditions... conditions) {
  return (static_cast<unsigned>(conditions) | ...) != 0;
}

WIREMILL_HD constexpr std::size_t divide_up(std::size_t value, std::size_t divisor) {
  return (value + divisor - 1) / divisor;
}

WIREMILL_HD constexpr std::size_t round_up(std::size_t value, std::size_t multiple) {
  return divide_up(value, multiple) * multiple;
}

/// Of bits that are not all zero. nvcc compiles std::countl_zero without a word, and gets it wrong.
WIREMILL_HD_INLINE int leading_zeros(u64 bits) {
#ifdef __CUDA_ARCH__
  return __clzll(static_cast<long long>(bits));
#else
  return __builtin_clzll(bits);
#endif
}

/// The upper half of a product. GCC keeps this in a register, where it would spill a whole u128.
WIREMILL_HD_INLINE u64 multiply_high(u64 a, u64 b) {
  return static_cast<u64>(static_cast<u128>(a) * b >> 64);
}

/// Mixes two words into one: the halves of their product, folded together.
WIREMILL_HD_INLINE u64 mix(u64 a, u64 b) { return a * b ^ multiply_high(a, b); }

}  // namespace wiremill
