// The arithmetic that defines a result. Both devices do exactly this, so they agree to the last bit.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "core/portable.hpp"

namespace wiremill::cluster {

/// A squared distance is summed in this many strands, which take the columns in turn.
inline constexpr u32 strands = 8;

/// The sums of `Own` strands from `first` on: all of them for a vector unit, or one for a GPU's thread.
template <u32 Own, class T>
WIREMILL_HD_INLINE std::array<double, Own> strand_sums(const T* row, const double* centre, u32 columns,
                                                       u32 first) {
  std::array<double, Own> sums{};
  const auto add = [&](std::size_t column, u32 strand) {
    const double difference = static_cast<double>(row[column + strand]) - centre[column + strand];
    sums[strand] += difference * difference;
  };
  std::size_t column = first;
  for (; column + Own <= columns; column += strands) {
    for (u32 strand = 0; strand < Own; ++strand) add(column, strand);
  }
  for (u32 strand = 0; strand < Own; ++strand) {
    if (column + strand < columns) add(column, strand);
  }
  return sums;
}

/// The strands are joined at distances of 4, 2 and 1.
template <class T>
inline double squared_distance(const T* row, const double* centre, u32 columns) {
  const auto sums = strand_sums<strands>(row, centre, columns, 0);
  return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

/// A number in fixed point. Sums of these are exact, so they do not depend on their order, and a row that
/// leaves a cluster can be taken out again.
struct Fixed {
  i64 whole;
  /// In units of one over Frame::fraction_unit.
  i64 fraction;
};

/// Both parts must stay below 2^51.
WIREMILL_HD_INLINE Fixed to_fixed(double value, double fraction_unit) {
  // Adding this leaves the nearest integer in the low bits.
  constexpr double rounder = 0x1.8p52;
  const double whole = value + rounder;
  const double fraction = (value - (whole - rounder)) * fraction_unit + rounder;
  return {.whole = std::bit_cast<i64>(whole) - std::bit_cast<i64>(rounder),
          .fraction = std::bit_cast<i64>(fraction) - std::bit_cast<i64>(rounder)};
}

/// Of the values of one column that are not NaN.
struct Moments {
  double count = 0;
  /// The sums are of differences from this, which keeps their precision far from zero.
  double first = 0;
  double sum = 0;
  double squares = 0;
  double least = std::numeric_limits<double>::infinity();
  double greatest = -std::numeric_limits<double>::infinity();

  WIREMILL_HD_INLINE void add(double value) {
    const bool is_nan = value != value;  // NOLINT(misc-redundant-expression)
    first = count == 0 && !is_nan ? value : first;
    const double difference = is_nan ? 0 : value - first;
    count += is_nan ? 0 : 1;
    sum += difference;
    squares += difference * difference;
    least = smaller(least, value);
    greatest = larger(greatest, value);
  }

  void add(const Moments& other) {
    if (count == 0) first = other.first;
    const double shift = other.count == 0 ? 0 : other.first - first;
    squares += other.squares + shift * (2 * other.sum + shift * other.count);
    sum += other.sum + shift * other.count;
    count += other.count;
    least = smaller(least, other.least);
    greatest = larger(greatest, other.greatest);
  }

  [[nodiscard]] double mean() const { return count == 0 ? 0 : first + sum / count; }
  [[nodiscard]] double variance() const {
    return count == 0 ? 0 : larger(0.0, (squares - sum * (sum / count)) / count);
  }
};

/// Floating-point sums over rows go block by block.
inline constexpr std::size_t block_rows = 4096;

inline constexpr i32 no_label = -1;

}  // namespace wiremill::cluster
