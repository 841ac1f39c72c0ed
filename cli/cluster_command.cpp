#include "cluster_command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "output.hpp"
#include "progress_bar.hpp"
#include "report.hpp"
#include "terminal.hpp"

namespace wiremill::cli {
namespace {

ClusterOptions options_of(const ClusterArguments& arguments) {
  ClusterOptions options = arguments.options;
  options.clusters = parse_cluster_counts(arguments.clusters);
  options.scale = parse_scale(arguments.scale);
  options.save_model = arguments.save_model;
  if (!arguments.model.empty()) options.model = ClusterModel::load(arguments.model);
  return options;
}

Preview preview_of(const Schema& schema) {
  Preview preview{.columns = {"cluster", "distance"}};
  for (const Field& field : std::span(schema).first(schema.size() - 2)) preview.columns.push_back(field.name);
  return preview;
}

std::string short_number(double value) {
  if (std::abs(value) >= 1000 && std::abs(value) < 1e15) return fmt::format("{:.0f}", value);
  return fmt::format("{:.3g}", value);
}

void describe(const ClusterStats& stats) {
  constexpr std::size_t most_lines = 40;
  for (const ClusterTrial& trial : stats.trials.size() > 1 ? stats.trials : std::vector<ClusterTrial>()) {
    say(fmt::format("k = {}: inertia {:.6g}, silhouette {}{}", trial.clusters, trial.inertia,
                    trial.silhouette ? fmt::format("{:.3f}", *trial.silhouette) : "undefined",
                    trial.clusters == stats.clusters.size() ? " (chosen)" : ""));
  }
  for (std::size_t index = 0; index < std::min(stats.clusters.size(), most_lines) && stats.rows != 0;
       ++index) {
    const ClusterSummary& cluster = stats.clusters[index];
    std::string line =
        fmt::format("cluster {}: {} ({:.1f}%)", index, counted(cluster.rows, "row"),
                    100.0 * static_cast<double>(cluster.rows) / static_cast<double>(stats.rows));
    for (const char* separator = ": "; const auto& [feature, deviations] : cluster.traits) {
      line += fmt::format("{}{} {} (overall {})", std::exchange(separator, ", "),
                          stats.model.features[feature].name, short_number(cluster.centre[feature]),
                          short_number(stats.overall[feature]));
    }
    say(line);
  }
  if (stats.clusters.size() > most_lines)
    say(fmt::format("--stats has the other {}", counted(stats.clusters.size() - most_lines, "cluster")));
}

std::string summary(const ClusterStats& stats, double seconds) {
  std::string line =
      fmt::format("{} by {} into {} in {:.3f} s on the {}; inertia {:.6g}", counted(stats.rows, "row"),
                  counted(stats.model.features.size(), "feature"), counted(stats.clusters.size(), "cluster"),
                  seconds, stats.device == Device::gpu ? "GPU" : "CPU", stats.inertia);
  if (!stats.constant_columns.empty())
    line += fmt::format("; {} left out", counted(stats.constant_columns.size(), "constant column"));
  if (stats.rows_with_undefined != 0)
    line += fmt::format("; in {}, an undefined feature counts as its mean",
                        counted(stats.rows_with_undefined, "row"));
  return line;
}

}  // namespace

Exit run_cluster(const ClusterArguments& arguments, const CommonOptions& common) {
  Report report(common);
  const Context context = common.make_context();
  const ClusterOptions options = options_of(arguments);
  Output output(common, {});
  output.keep_apart_from(arguments.save_model);
  output.protect(context, arguments.inputs);
  output.protect(context, {arguments.model});
  InputOptions input_options = arguments.input_options;
  input_options.open_columnar = [&](const std::filesystem::path& path) {
    return open_table_reader(context, path, names_in(options));
  };

  ClusterReader reader(context, {arguments.inputs.begin(), arguments.inputs.end()}, options, input_options);
  if (reader.is_stream() && common.output.empty()) output = Output(common, {.live = true});
  output.protect(context, reader.stats().input.paths);
  report.begin(reader.stats().device_note, reader.stats().input);
  const auto sink = output.open(context, reader.schema(), preview_of(reader.schema()));
  {
    const ProgressBar bar([&] { return reader.progress(); }, !common.quiet && !output.streams_to_terminal());
    while (const std::optional<Table> batch = reader.next()) sink->write(*batch);
  }
  sink->finish();
  const double seconds = report.seconds();
  if (!common.quiet) describe(reader.stats());
  return report.end(reader.stats().input, to_json(reader.stats(), seconds), summary(reader.stats(), seconds));
}

}  // namespace wiremill::cli
