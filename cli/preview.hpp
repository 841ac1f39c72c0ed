#pragma once

#include <memory>
#include <string>
#include <vector>

#include "wiremill/table.hpp"

namespace wiremill::cli {

/// A sink that prints the first rows for a person to read: as many of `columns` as fit the terminal.
std::unique_ptr<TableSink> open_preview(const Schema& schema, std::vector<std::string> columns);

}  // namespace wiremill::cli
