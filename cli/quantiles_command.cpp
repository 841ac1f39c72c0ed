#include "quantiles_command.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "output.hpp"
#include "process.hpp"
#include "progress_bar.hpp"
#include "report.hpp"
#include "terminal.hpp"
#include "wiremill/error.hpp"

namespace wiremill::cli {
namespace {

std::vector<CaptureInput> inputs_of(const QuantilesArguments& arguments) {
  if (!arguments.live.interface.empty()) return {arguments.live};
  if (!arguments.inputs.empty()) return {arguments.inputs.begin(), arguments.inputs.end()};
  if (isatty(STDIN_FILENO) != 0) throw UsageError("name an INPUT, or an interface with -i (see --help)");
  return {"-"};
}

QuantileOptions options_of(const QuantilesArguments& arguments) {
  QuantileOptions options = arguments.options;
  if (!arguments.quantiles.empty()) options.quantiles.clear();
  for (const std::string& decimal : arguments.quantiles) options.quantiles.emplace_back(decimal);
  options.interpolation = parse_interpolation(arguments.interpolation);
  options.save_sketch = arguments.save_sketch;
  return options;
}

/// The end of a window is left out to make room.
Preview preview_of(const Schema& schema) {
  Preview preview{.rows = 200, .is_exact = true};
  for (const Field& field : schema) {
    if (field.name != "window_end") preview.columns.push_back(field.name);
  }
  return preview;
}

std::string summary(const QuantileStats& stats, double seconds) {
  ValueCounts sum;
  for (const auto& [name, counts] : stats.columns) sum += counts;
  std::map<std::string, std::uint64_t> apart{
      {"null", sum.nulls}, {"NaN", sum.nans}, {"infinite", sum.infinities}};
  std::erase_if(apart, [](const auto& item) { return item.second == 0; });
  return fmt::format("{} quantiles of {} in {:.3f} s on the {}{}", stats.is_exact ? "exact" : "estimated",
                     counted(sum.finite, "value"), seconds, stats.device == Device::gpu ? "GPU" : "CPU",
                     by_reason("; counted apart: ", apart));
}

}  // namespace

Exit run_quantiles(const QuantilesArguments& arguments, const CommonOptions& common) {
  Report report(common);
  const Context context = common.make_context();
  const std::vector<CaptureInput> inputs = inputs_of(arguments);
  const QuantileOptions options = options_of(arguments);
  Output output(common, {});
  output.keep_apart_from(arguments.save_sketch);
  output.protect(context, arguments.inputs);
  InputOptions input_options = arguments.input_options;
  input_options.open_columnar = [&](const std::filesystem::path& path) {
    return open_table_reader(context, path, names_in(options));
  };

  QuantileReader reader(context, inputs, options, input_options);
  if (reader.is_stream() && options.window) output = Output(common, {.live = true});
  output.protect(context, reader.stats().input.paths);
  report.begin(reader.stats().device_note, reader.stats().input);
  std::optional<StopOnSignal> stopper;
  if (reader.is_stream()) stopper.emplace([&] { reader.stop(); });
  if (!arguments.live.interface.empty() && !common.quiet)
    say(fmt::format("capturing on {}; Ctrl-C ends it", arguments.live.interface));
  std::unique_ptr<TableSink> sink;
  {
    const ProgressBar bar([&] { return reader.progress(); }, !common.quiet && !output.streams_to_terminal());
    sink = output.open(context, reader.schema(), preview_of(reader.schema()));
    while (const std::optional<Table> batch = reader.next()) sink->write(*batch);
  }
  sink->finish();
  const double seconds = report.seconds();
  return report.end(reader.stats().input, to_json(reader.stats(), seconds), summary(reader.stats(), seconds));
}

}  // namespace wiremill::cli
