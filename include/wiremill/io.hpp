#pragma once

#include <filesystem>
#include <memory>

#include "wiremill/context.hpp"
#include "wiremill/output.hpp"
#include "wiremill/table.hpp"
#include "wiremill/text_table.hpp"

namespace wiremill {

/// Reads Parquet or Arrow IPC if the name ends so, and otherwise as open_text_table does. Columns that are
/// neither numbers nor times become text. Throws IoError or FormatError.
std::unique_ptr<TableSource> open_table_reader(const std::filesystem::path& path,
                                               const KnownName& is_known = {});

/// A sink that encodes in the background, on the context's threads. "-" is standard output.
std::unique_ptr<TableSink> open_table_writer(const Context& context, const Schema& schema,
                                             const std::filesystem::path& path, TableFormat format,
                                             Visibility visibility = Visibility::when_whole);

}  // namespace wiremill
