// Sinks that print for a person to read: of `columns`, those that the table has and that fit the terminal.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "wiremill/table.hpp"

namespace wiremill::cli {

/// Prints the first rows, at the end.
std::unique_ptr<TableSink> open_preview(const Schema& schema, const std::vector<std::string>& columns);

/// Prints every row as it comes.
std::unique_ptr<TableSink> open_ticker(const Schema& schema, const std::vector<std::string>& columns);

}  // namespace wiremill::cli
