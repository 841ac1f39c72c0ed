#pragma once

#include <array>
#include <type_traits>

#include "core/prefetch.hpp"
#include "flow/layouts/all.hpp"

namespace wiremill::flow {

/// Where each column of visit_row lies in a table's block.
struct ColumnPlaces {
  static constexpr u32 absent = ~0U;

  std::array<u32, max_columns> values;
  std::array<u32, max_columns> validity;
  /// The first column from here on that has either.
  std::array<u8, max_columns> next_present;
};

/// For each column of visit_row, 1 or 0.
using ColumnSet = std::array<u8, max_columns>;

/// A visitor that marks the columns in which a row has anything but zero or null. In a scan or a flood most
/// columns have nothing, and leaving them out saves most of the memory and the time.
struct ColumnSurvey {
  ColumnSet& used;
  u32 column = 0;

  template <class T>
  WIREMILL_HD_INLINE void operator()(const Name& /*name*/, const T& value) {
    bool zero = false;
    if constexpr (std::is_arithmetic_v<T>) zero = value == 0;
    if (!zero && used[column] == 0) used[column] = 1;
    ++column;
  }

  template <class T>
  WIREMILL_HD_INLINE void operator()(const Name& name, const Maybe<T>& value) {
    (*this)(name, value.value);
  }
};

/// A visitor that stores one row. `Validity` is called with a column's index and whether the row has a value
/// there: the devices gather those bits in different ways.
template <class Validity>
struct RowWriter {
  const ColumnPlaces& places;
  std::byte* block;
  std::size_t row;
  Validity validity;
  u32 column = 0;

  WIREMILL_HD_INLINE bool skips(u32 count) {
    if (places.next_present[column] < column + count) return false;
    column += count;
    return true;
  }

  template <class T>
  WIREMILL_HD_INLINE void operator()(const Name& /*name*/, T value) {
    const u32 offset = places.values[column++];
    if (offset == ColumnPlaces::absent) return;
    T* cell = reinterpret_cast<T*>(block + offset) + row;
    prefetch_ahead(cell, 16 * sizeof(T));
    *cell = value;
  }

  template <class T>
  WIREMILL_HD_INLINE void operator()(const Name& name, Maybe<T> value) {
    validity(column, value.defined);
    (*this)(name, value.value);
  }

  template <class Item>
  WIREMILL_HD_INLINE void operator()(const Name& /*name*/, const List<Item>& list) {
    const u32 offset = places.values[column++];
    if (offset == ColumnPlaces::absent) return;
    auto* cells = reinterpret_cast<decltype(list.padding)*>(block + offset) + row * list.size;
    for (u32 at = 0; at < list.size; ++at) cells[at] = at < list.filled ? list.item(at) : list.padding;
  }

  WIREMILL_HD_INLINE void operator()(const Name& /*name*/, Derived /*kind*/) { ++column; }

  WIREMILL_HD_INLINE void operator()(const Name& /*name*/, const Row& source) {
    const u32 offset = places.values[column++];
    if (offset != ColumnPlaces::absent) reinterpret_cast<Basics*>(block + offset)[row] = basics_of(source);
  }
};

}  // namespace wiremill::flow
