#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

#include "wiremill/context.hpp"
#include "wiremill/table.hpp"

namespace wiremill {

/// Says whether the caller knows a column by this name. That tells the header from the title rows above it.
using KnownName = std::function<bool(std::string_view name)>;

/// Reads JSON Lines if the name ends in .jsonl, or if the text starts with a brace and the name does not end
/// in .csv. Otherwise it reads CSV as people and spreadsheets save it: with commas, semicolons, tabs or bars,
/// a byte-order mark, title rows, and empty or short rows. If the first row is data, such as numbers, which
/// blanks may separate too, the columns are named `value`, or `column1`, `column2` and so on.
///
/// The text is UTF-8, and may be compressed. Every column is text, without spaces around it, and empty where
/// a cell is missing. Throws IoError or FormatError.
std::unique_ptr<TableSource> open_text_table(const Context& context, const std::filesystem::path& path,
                                             const KnownName& is_known = {});

}  // namespace wiremill
