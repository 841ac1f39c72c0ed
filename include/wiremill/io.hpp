#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "wiremill/context.hpp"
#include "wiremill/output.hpp"
#include "wiremill/table.hpp"
#include "wiremill/text_table.hpp"

namespace wiremill {

/// What becomes of the columns of Parquet and Arrow that are not integers, floats or timestamps.
enum class OtherTypes : std::uint8_t {
  /// Booleans become uint8, durations float64 seconds, dates timestamps, and the rest text.
  /// Lists and structures are left out, unless their name is known: that is an error.
  converted,
  /// They become text. Lists and structures are an error.
  spelled,
};

/// Reads Parquet or Arrow IPC if the name ends so, and otherwise as open_text_table does. Throws IoError or
/// FormatError.
std::unique_ptr<TableSource> open_table_reader(const Context& context, const std::filesystem::path& path,
                                               const KnownName& is_known = {},
                                               OtherTypes other_types = OtherTypes::converted);

/// A sink that encodes in the background, on the context's threads. "-" is standard output.
std::unique_ptr<TableSink> open_table_writer(const Context& context, const Schema& schema,
                                             const std::filesystem::path& path, TableFormat format,
                                             Visibility visibility = Visibility::when_whole);

}  // namespace wiremill
