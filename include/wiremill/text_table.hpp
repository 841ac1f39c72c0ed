#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

#include "wiremill/table.hpp"

namespace wiremill {

/// Says whether the caller knows a column by this name. That tells the header from the title rows above it.
using KnownName = std::function<bool(std::string_view name)>;

/// Reads JSON Lines if the name ends in .jsonl, and otherwise CSV as people and spreadsheets save it: with
/// commas, semicolons, tabs or bars, a byte-order mark, title rows, and empty or short rows. The text is
/// UTF-8, and may be compressed. Every column is text, without spaces around it, and empty where a cell is
/// missing. Throws IoError or FormatError.
std::unique_ptr<TableSource> open_text_table(const std::filesystem::path& path,
                                             const KnownName& is_known = {});

}  // namespace wiremill
