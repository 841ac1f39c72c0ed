#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wiremill/text_table.hpp"

namespace wiremill {

/// Splits the first record of `text` into trimmed cells, without the empty ones at its end. Returns its size,
/// or nothing if a quote is still open at the end, or if more text might belong to it.
std::optional<std::size_t> read_csv_record(std::string_view text, bool is_all, char separator,
                                           std::vector<std::string>& cells);

struct CsvDialect {
  char separator = ',';
  /// How many records precede the header.
  std::size_t header_index = 0;
};

/// Judges by the start of a file. The header is the record with the most known names or, if none has any, the
/// first that is as wide as most are.
CsvDialect find_csv_dialect(std::string_view start, const KnownName& is_known);

}  // namespace wiremill
