#include "flows_command.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>
#include <utility>

#include "core/sleep.hpp"
#include "output.hpp"
#include "process.hpp"
#include "progress_bar.hpp"
#include "report.hpp"
#include "terminal.hpp"
#include "wiremill/cluster.hpp"
#include "wiremill/error.hpp"

namespace wiremill::cli {
namespace {

std::vector<CaptureInput> inputs_of(const FlowsArguments& arguments) {
  if (!arguments.live.interface.empty()) return {arguments.live};
  if (arguments.captures.empty()) throw UsageError("name a CAPTURE, or an interface with -i (see --help)");
  std::vector<CaptureInput> inputs;
  for (const std::string& capture : arguments.captures) {
    if (capture == "-" && isatty(STDIN_FILENO) != 0)
      throw UsageError("standard input is a terminal, not a capture");
    inputs.emplace_back(std::filesystem::path(capture));
  }
  return inputs;
}

FlowOptions options_of(const Context& context, const FlowsArguments& arguments) {
  FlowOptions options = arguments.options;
  options.layout = parse_layout(arguments.layout);
  if (!arguments.labels.empty()) {
    options.labels = [&] {
      // As text, a date stands for its whole day, and in the schedule's zone.
      const auto table =
          open_table_reader(context, arguments.labels, LabelSchedule::is_column, OtherTypes::spelled);
      return LabelSchedule(*table, arguments.labels, arguments.label_options);
    };
  }
  return options;
}

/// What a terminal shows, as far as the table has it and there is room.
std::vector<std::string> preview_columns(const FlowOptions& options, const Schema& schema) {
  std::vector<std::string> names(schema.size());
  std::ranges::transform(schema, names.begin(), &Field::name);
  if (!options.columns.empty()) return names;
  if (options.layout == Layout::cicflowmeter || options.layout == Layout::cicflowmeter_v4) {
    return {"Src IP",   "Src Port", "Dst IP",      "Dst Port",         "Protocol",          "cluster",
            "distance", "Label",    "server_name", "Total Fwd Packet", "Total Bwd packets", "Flow Duration",
            "Timestamp"};
  }
  return {"src_ip",
          "src_port",
          "dst_ip",
          "dst_port",
          "protocol",
          "cluster",
          "distance",
          "label",
          "server_name",
          "dns_query",
          "packets",
          "ip_bytes",
          "duration",
          "start_time",
          "end_reason",
          "bidirectional_packets",
          "bidirectional_bytes",
          "bidirectional_duration_ms"};
}

/// On a thread of its own, because no row may come for minutes.
std::jthread watch_drops(const ScoredFlowReader& reader) {
  return std::jthread([&reader](const std::stop_token& stop) {
    using namespace std::chrono_literals;
    std::uint64_t told = 0;
    for (auto pause = 1s; sleep_unless_stopped(stop, pause);) {
      const std::uint64_t drops = reader.progress().packets_dropped;
      pause = drops == told ? 1s : 10s;
      if (std::exchange(told, drops) != drops)
        say(fmt::format("{} dropped so far; a larger --buffer or a --filter may help",
                        counted(drops, "packet")));
    }
  });
}

void report_labels(const LabelSchedule& labels, const std::vector<std::uint64_t>& counts) {
  constexpr std::size_t most_lines = 40;
  const std::vector<LabelRule>& rules = labels.rules();
  for (std::size_t index = 0; index < std::min(rules.size(), most_lines); ++index)
    say(fmt::format("row {} ({}): {}", rules[index].row, rules[index].label, counted(counts[index], "flow")));
  if (rules.size() > most_lines)
    say(fmt::format("--stats has the other {}", counted(rules.size() - most_lines, "rule")));
  say(fmt::format("no rule ({}): {}", labels.default_label(), counted(counts.back(), "flow")));
}

std::string summary(const FlowStats& stats, double seconds) {
  std::string line = fmt::format("{} from {} in {:.3f} s on the {}", counted(stats.flows, "flow"),
                                 counted(stats.packets_read, "packet"), seconds,
                                 stats.device == Device::gpu ? "GPU" : "CPU");
  if (stats.packets_dropped) line += fmt::format("; {} dropped", grouped_digits(*stats.packets_dropped));
  if (const std::uint64_t count = stats.flows_with_undefined.value_or(0); count != 0)
    line += fmt::format("; in {}, an undefined feature counts as its mean", counted(count, "flow"));
  return line + by_reason("; skipped: ", stats.packets_skipped);
}

}  // namespace

Exit run_flows(const FlowsArguments& arguments, const CommonOptions& common) {
  Report report(common);
  const Context context = common.make_context();
  const bool live = !arguments.live.interface.empty();
  const Output output(common, {.live = live, .rotate_seconds = arguments.rotate_seconds});
  const std::vector<CaptureInput> inputs = inputs_of(arguments);
  output.protect(context, arguments.captures);
  output.protect(context, {arguments.labels, arguments.model});
  const FlowOptions options = options_of(context, arguments);

  std::optional<ClusterModel> model;
  if (!arguments.model.empty()) model = ClusterModel::load(arguments.model);

  ScoredFlowReader reader(context, inputs, options, model);
  output.protect(context, reader.stats().input.paths);
  report.begin(reader.stats().device_note, reader.stats().input);
  std::optional<StopOnSignal> stopper;
  if (live) stopper.emplace([&] { reader.stop(); });
  const auto sink =
      output.open(context, reader.schema(), {.columns = preview_columns(options, reader.schema())});
  if (live && !common.quiet) say(fmt::format("capturing on {}; Ctrl-C ends it", arguments.live.interface));
  {
    const ProgressBar bar([&] { return reader.progress(); }, !common.quiet && !output.streams_to_terminal());
    const std::jthread watcher = live ? watch_drops(reader) : std::jthread();
    while (const std::optional<Table> batch = reader.next()) sink->write(*batch);
  }
  sink->finish();

  const FlowStats stats = reader.stats();
  const double seconds = report.seconds();
  if (stats.labels && !common.quiet) report_labels(*stats.labels, stats.label_counts);
  return report.end(stats.input, to_json(stats, seconds), summary(stats, seconds));
}

}  // namespace wiremill::cli
