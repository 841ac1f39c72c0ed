#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

#include "wiremill/context.hpp"
#include "wiremill/table.hpp"
#include "wiremill/text_table.hpp"

namespace wiremill {

enum class TableFormat : std::uint8_t { parquet, arrow, csv, jsonl };

/// Reads "parquet", "arrow", "csv" or "jsonl", in any letter case. Throws UsageError.
TableFormat parse_table_format(std::string_view name);

/// The format that a path's ending names. Throws UsageError.
TableFormat table_format_of(const std::filesystem::path& path);

/// Reads Parquet or Arrow IPC if the name ends so, and otherwise as open_text_table does. Columns that are
/// neither numbers nor times become text. Throws IoError or FormatError.
std::unique_ptr<TableSource> open_table_reader(const std::filesystem::path& path,
                                               const KnownName& is_known = {});

enum class Visibility : std::uint8_t {
  /// The file appears, whole, when finish() returns.
  when_whole,
  /// A CSV or JSON Lines file is there at once and grows with each batch. For the others, as when_whole.
  as_written,
};

/// A sink that encodes in the background, on the context's threads. "-" is standard output.
std::unique_ptr<TableSink> open_table_writer(const Context& context, const Schema& schema,
                                             const std::filesystem::path& path, TableFormat format,
                                             Visibility visibility = Visibility::when_whole);

}  // namespace wiremill
