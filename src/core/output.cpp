#include "wiremill/output.hpp"

#include <fmt/format.h>

#include "core/file_identity.hpp"
#include "core/resources.hpp"
#include "core/text.hpp"
#include "wiremill/error.hpp"

namespace wiremill {
namespace {

std::optional<TableFormat> format_named(std::string_view name) {
  const std::string lower = lower_case(name);
  if (lower == "parquet") return TableFormat::parquet;
  if (lower == "arrow") return TableFormat::arrow;
  if (lower == "csv") return TableFormat::csv;
  if (lower == "jsonl") return TableFormat::jsonl;
  return std::nullopt;
}

}  // namespace

TableFormat parse_table_format(std::string_view name) {
  if (const auto format = format_named(name)) return *format;
  throw UsageError(fmt::format("unknown format '{}': use parquet, arrow, csv or jsonl", name));
}

TableFormat table_format_of(const std::filesystem::path& path) {
  const std::string ending = path.extension().string();
  if (const auto format = format_named(std::string_view(ending).substr(ending.empty() ? 0 : 1)))
    return *format;
  throw UsageError(fmt::format("{}: the name must end in .parquet, .arrow, .csv or .jsonl", path.string()));
}

void protect_inputs(const Context& context, const std::string& output,
                    const std::vector<std::string>& inputs) {
  const auto written = identity_of(output);
  if (!written || !written->is_regular) return;
  context.resources().pool.for_each(inputs.size(), [&](std::size_t index, unsigned) {
    const std::string& input = inputs[index];
    if (identity_of(input, STDIN_FILENO) == written)
      throw UsageError(
          fmt::format("{} is an input, and will not be overwritten", output == "-" ? input : output));
  });
}

}  // namespace wiremill
