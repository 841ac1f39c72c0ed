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
};

/// Spells a column as CSV does, and a null as nothing. Both arguments must outlive the result.
Speller speller_of(const Field& field, const Column& column);

struct TextColumn {
  Block offsets;
  Block characters;

  [[nodiscard]] Column column(const u8* validity = nullptr) const {
    return {.values = characters.get(),
            .validity = validity,
            .offsets = reinterpret_cast<const i32*>(offsets.get())};
  }
};

/// One column for each speller. Throws UsageError if a column would exceed 2 GiB.
std::vector<TextColumn> spell_columns(Resources& resources, std::size_t rows,
                                      std::span<const Speller> spellers);

}  // namespace wiremill
