#pragma once

#include <algorithm>
#include <bit>

#include "core/portable.hpp"
#include "wiremill/table.hpp"

namespace wiremill {

inline std::size_t count_nulls(const Column& column, std::size_t rows) {
  if (column.validity == nullptr) return 0;
  std::size_t present = 0;
  for (std::size_t row = 0; row < rows;) {
    const std::size_t bit = column.first_bit + row;
    if (bit % 8 == 0 && rows - row >= 64) {
      u64 word = 0;
      std::copy_n(column.validity + bit / 8, sizeof word, reinterpret_cast<u8*>(&word));
      present += std::popcount(word);
      row += 64;
    } else {
      present += column.has_value(row++) ? 1 : 0;
    }
  }
  return rows - present;
}

}  // namespace wiremill
