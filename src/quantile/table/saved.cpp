#include "quantile/table/saved.hpp"

#include <map>

#include "core/byte_source.hpp"
#include "core/clock.hpp"
#include "core/column_names.hpp"
#include "core/file_identity.hpp"
#include "core/opened_file.hpp"
#include "core/text.hpp"
#include "quantile/histogram.hpp"
#include "quantile/otlp.hpp"
#include "quantile/table/roles.hpp"

namespace wiremill::quantile {
namespace {

std::vector<DataPoint> read_points(std::span<const std::string> paths) {
  std::vector<DataPoint> points;
  for (const std::string& path : paths) {
    const std::string text = read_file(path);
    try {
      std::ranges::move(read_metrics(text), std::back_inserter(points));
    } catch (const FormatError& error) {
      throw FormatError(path + ": " + error.what() + " (a table of JSON Lines ends in .jsonl)");
    }
  }
  return without_superseded(std::move(points));
}

bool is_sketch_name(const std::filesystem::path& path) { return ending_of(path) == ".json"; }

bool is_empty(const DataPoint& point) {
  const ValueCounts& counts = point.histogram.counts;
  return counts.finite == 0 && counts.nulls == 0 && counts.nans == 0 && counts.infinities == 0;
}

/// Names in the order in which they first come.
class Names {
 public:
  void add(const std::string& name) {
    if (places_.try_emplace(name, fields.size()).second)
      fields.push_back({.name = name, .type = Type::text, .nullable = true});
  }

  [[nodiscard]] std::optional<std::size_t> place_of(const std::string& name) const {
    const auto found = places_.find(name);
    return found != places_.end() ? std::optional(found->second) : std::nullopt;
  }

  [[nodiscard]] Names chosen(const std::vector<std::string>& wanted) const {
    Names names;
    for (const std::string& name : wanted) names.add(fields[find_column(fields, name)].name);
    return names;
  }

  Schema fields;

 private:
  std::map<std::string, std::size_t> places_;
};

std::map<std::string, std::string> attributes_of(KeyWords key, const Schema& fields) {
  std::map<std::string, std::string> attributes;
  for (const Field& field : fields) {
    std::string cell;
    if (!take_key_cell(key, field, cell)) continue;
    alignas(u64) AddressBytes value{};
    if (field.type != Type::text) {
      std::ranges::copy(cell, value.begin());
      cell = text_of_value(field, {.values = &value}, 0);
    }
    attributes[field.name] = cell;
  }
  return attributes;
}

}  // namespace

std::vector<std::string> sketch_files(const std::vector<CaptureInput>& inputs) {
  std::vector<std::string> paths;
  std::vector<FileIdentity> seen;
  std::size_t named = 0;
  for (const CaptureInput& input : inputs) {
    const auto* path = std::get_if<std::filesystem::path>(&input);
    if (path == nullptr || !is_sketch_name(*path)) continue;
    ++named;
    if (const auto identity = identity_of(*path)) {
      if (std::ranges::count(seen, *identity) != 0) continue;
      seen.push_back(*identity);
    }
    paths.push_back(*path);
  }
  if (named != 0 && named != inputs.size())
    throw UsageError("saved sketches cannot be mixed with other input: save a sketch of that first");
  return paths;
}

void check_sketch_name(const std::filesystem::path& path) {
  std::error_code unknown;
  // /dev/stdout may lead to a plain file.
  if (is_sketch_name(path) || path == "-" || path.parent_path() == "/dev" ||
      std::filesystem::is_other(path, unknown))
    return;
  throw UsageError(path.string() +
                   ": the name of a file of sketches must end in .json, or it could not be read back");
}

std::vector<Summary> load_summaries(std::span<const std::string> paths, const QuantileOptions& options,
                                    int scale, RowLayout& layout) {
  const std::vector<DataPoint> points = read_points(paths);
  Names metrics;
  Names attributes;
  for (const DataPoint& point : points) {
    metrics.add(point.metric);
    for (const auto& [name, value] : point.attributes) attributes.add(name);
  }
  if (metrics.fields.empty()) throw FormatError(paths[0] + ": the file holds no exponential histogram");
  if (!options.columns.empty()) metrics = metrics.chosen(split_lists(metrics.fields, options.columns));
  if (std::ranges::all_of(points, is_empty)) {
    for (const std::string& name : options.by) attributes.add(name);  // There was no group to save them with.
  }
  layout.keys = attributes.chosen(options.by).fields;
  for (const Field& metric : metrics.fields) layout.columns.push_back(metric.name);

  std::map<std::vector<u64>, std::vector<Histogram>> groups;
  for (const DataPoint& point : points) {
    const std::optional<std::size_t> column = metrics.place_of(point.metric);
    if (!column || (!layout.keys.empty() && is_empty(point))) continue;
    std::vector<u64> key;
    for (const Field& field : layout.keys) {
      if (const auto found = point.attributes.find(field.name); found != point.attributes.end()) {
        append_text_key(found->second, key);
      } else {
        append_null_key(key);
      }
    }
    merge(groups.try_emplace(key, layout.columns.size(), Histogram{.scale = scale}).first->second[*column],
          point.histogram);
  }
  std::vector<Summary> summaries;
  summaries.reserve(groups.size());
  for (auto& [key, columns] : groups) summaries.push_back({.key = key, .columns = std::move(columns)});
  return summaries;
}

void save_summaries(std::span<const Summary> summaries, const RowLayout& layout, OutputFile& file) {
  // Collectors refuse very large requests.
  constexpr std::size_t line_points = 1000;
  std::vector<DataPoint> points;
  for (const Summary& summary : summaries) {
    KeyWords key = summary.key;
    DataPoint point{.end = wall_time()};
    if (layout.windows) {
      point.start = layout.windows->start_of(pane_of_key(key));
      point.end = layout.windows->end_of(pane_of_key(key));
      key = key.subspan(1);
    }
    point.attributes = attributes_of(key, layout.keys);
    for (std::size_t column = 0; column < layout.columns.size(); ++column) {
      points.push_back(point);
      points.back().metric = layout.columns[column];
      points.back().histogram = summary.columns[column];
    }
    if (points.size() >= line_points || &summary == &summaries.back())
      file.write(write_metrics(std::exchange(points, {})));
  }
}

void save_empty_columns(const RowLayout& layout, int scale, OutputFile& file) {
  std::vector<DataPoint> points;
  points.reserve(layout.columns.size());
  for (const std::string& column : layout.columns)
    points.push_back({.metric = column, .end = wall_time(), .histogram = {.scale = scale}});
  file.write(write_metrics(points));
}

}  // namespace wiremill::quantile
