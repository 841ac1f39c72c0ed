// Sinks that print for a person to read.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "wiremill/table.hpp"

namespace wiremill::cli {

struct Preview {
  /// Of these, those that the table has and that fit the terminal.
  std::vector<std::string> columns;
  std::size_t rows = 20;
  /// Whether real numbers keep every digit, or three decimals.
  bool is_exact = false;
};

/// Prints the first rows, at the end.
std::unique_ptr<TableSink> open_preview(const Schema& schema, const Preview& preview);

/// Prints every row as it comes.
std::unique_ptr<TableSink> open_ticker(const Schema& schema, const Preview& preview);

}  // namespace wiremill::cli
