// Table files, as far as they need no Arrow library. io.hpp has the rest.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "wiremill/context.hpp"
#include "wiremill/table.hpp"

namespace wiremill {

enum class TableFormat : std::uint8_t { parquet, arrow, csv, jsonl };

constexpr bool is_text(TableFormat format) {
  return format == TableFormat::csv || format == TableFormat::jsonl;
}

/// Reads "parquet", "arrow", "csv" or "jsonl", in any letter case. Throws UsageError.
TableFormat parse_table_format(std::string_view name);

/// The format that a path's ending names. Throws UsageError.
TableFormat table_format_of(const std::filesystem::path& path);

/// Throws UsageError if `output` is one of `inputs`, under any name.
void protect_inputs(const Context& context, const std::string& output,
                    const std::vector<std::string>& inputs);

enum class Visibility : std::uint8_t {
  /// The file appears, whole, when finish() returns.
  when_whole,
  /// A CSV or JSON Lines file is there at once and grows with each batch. For the others, as when_whole.
  as_written,
};

/// A sink that writes CSV or JSON Lines, on the context's threads. "-" is standard output.
std::unique_ptr<TableSink> open_text_writer(const Context& context, const Schema& schema,
                                            const std::filesystem::path& path, TableFormat format,
                                            Visibility visibility = Visibility::when_whole);

struct Delivery {
  /// Whether rows are wanted as they come.
  bool live = false;
  /// If not 0, the file is finished at each multiple of this many seconds since 1970, even if no row comes.
  unsigned rotate_seconds = 0;
};

using OpenFile = std::function<std::unique_ptr<TableSink>(const std::filesystem::path&, Visibility)>;

/// A sink that writes to what `open` returns. With rotation, a period with rows gets a file that is named for
/// its start in UTC: by the strftime fields in `path`, or else before its ending. No such file is replaced.
std::unique_ptr<TableSink> open_output(const std::filesystem::path& path, Delivery delivery, OpenFile open);

}  // namespace wiremill
