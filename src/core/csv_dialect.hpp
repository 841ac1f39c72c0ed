#pragma once

#include <cstddef>
#include <string_view>

#include "wiremill/text_table.hpp"

namespace wiremill {

struct CsvDialect {
  char separator = ',';
  /// How many records precede the header, or the first row if there is no header.
  std::size_t header_index = 0;
  bool has_header = true;
  /// Without a header, how many columns there are. The first row may end in empty cells.
  std::size_t width = 0;
  /// Only the rows to come can tell whether the blanks in the header separate columns.
  bool needs_rows = false;
};

/// Judges by the start of a file. The header is the record with the most known names. If none has any, a file
/// that starts with data has no header, and otherwise it is the first record that is as wide as most are.
CsvDialect find_csv_dialect(std::string_view start, bool is_all, const KnownName& is_known,
                            bool has_decimal_comma = false);

}  // namespace wiremill
