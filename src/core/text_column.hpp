// Making columns of text, on all threads.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/portable.hpp"
#include "core/resources.hpp"
#include "wiremill/table.hpp"

namespace wiremill {

struct Speller {
  /// The room that any row needs.
  std::size_t max_bytes;
  /// Writes one row's text, and returns its end.
  std::function<char*(char* out, std::size_t row)> write;
  bool empty_is_null = false;
};

/// Spells a column of addresses or labels as CSV does. Both arguments must outlive the result.
Speller speller_of(const Field& field, const Column& column);

struct TextColumns {
  std::vector<Column> columns;
  Block storage;
};

/// One column for each speller. Throws UsageError if a column would exceed 2 GiB.
TextColumns spell_columns(Resources& resources, std::size_t rows, std::span<const Speller> spellers);

}  // namespace wiremill
