// The sinks behind open_table_writer. Each encodes while write() runs.
#pragma once

#include <filesystem>
#include <memory>

#include "wiremill/io.hpp"

namespace wiremill::io {

std::unique_ptr<TableSink> open_parquet_encoder(const Context& context, const Schema& schema,
                                                const std::filesystem::path& path);

std::unique_ptr<TableSink> open_ipc_encoder(const Context& context, const Schema& schema,
                                            const std::filesystem::path& path);

}  // namespace wiremill::io
