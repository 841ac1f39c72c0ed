// Converting columns of any numeric type into the rows of a matrix.
#pragma once

#include <cmath>
#include <span>

#include "core/types.hpp"

namespace wiremill {

/// Numbers at equal distances.
struct StridedColumn {
  Column column;
  std::ptrdiff_t stride;  ///< In values.
  Type type;

  template <class From, class To>
  [[nodiscard]] WIREMILL_HD_INLINE To read(std::size_t row, To missing) const {
    const From value = static_cast<const From*>(column.values)[static_cast<std::ptrdiff_t>(row) * stride];
    const auto real = static_cast<To>(value);
    return column.has_value(row) && !std::isnan(real) ? real : missing;
  }
};

/// Rows that follow each other in the matrix.
struct GatherPart {
  std::size_t first_row;
  std::size_t rows;
};

struct Gather {
  std::span<const GatherPart> parts;
  /// All those of the first part, then of the next.
  std::span<const StridedColumn> sources;
  std::size_t columns;
  Type type;
  double missing;
  void* out;
};

namespace cuda {
/// Only in a build with CUDA. The spans are in host memory, and what they point to is on the GPU.
void gather(const Gather& job);
}  // namespace cuda

}  // namespace wiremill
