#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

#include "wiremill/context.hpp"
#include "wiremill/table.hpp"

namespace wiremill {

enum class TableFormat : std::uint8_t { parquet, arrow, csv, jsonl };

/// Reads "parquet", "arrow", "csv" or "jsonl", in any letter case. Throws UsageError.
TableFormat parse_table_format(std::string_view name);

/// The format that a path's ending names. Throws UsageError.
TableFormat table_format_of(const std::filesystem::path& path);

/// A sink that encodes in the background, on the context's threads. The file appears, whole, when
/// finish() returns. "-" is standard output.
std::unique_ptr<TableSink> open_table_writer(const Context& context, const Schema& schema,
                                             const std::filesystem::path& path, TableFormat format);

}  // namespace wiremill
