// Summaries to and from files of OTLP JSON, where columns are metrics and keys are attributes.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "quantile/table/rows.hpp"
#include "quantile/table/sketch_store.hpp"
#include "wiremill/output_file.hpp"

namespace wiremill::quantile {

/// The inputs' paths if they are such files, and otherwise none. Throws UsageError if only some are.
std::vector<std::string> sketch_files(const std::vector<CaptureInput>& inputs);

/// Throws UsageError for a file that would not be read back as sketches.
void check_sketch_name(const std::filesystem::path& path);

/// Merges the points that agree in the attributes of options.by, and fills in the layout's keys and columns.
/// Throws IoError, FormatError or UsageError.
std::vector<Summary> load_summaries(std::span<const std::string> paths, const QuantileOptions& options,
                                    int scale, RowLayout& layout);

void save_summaries(std::span<const Summary> summaries, const RowLayout& layout, OutputFile& file);

/// For a run without groups, so that its file can be read back.
void save_empty_columns(const RowLayout& layout, int scale, OutputFile& file);

}  // namespace wiremill::quantile
