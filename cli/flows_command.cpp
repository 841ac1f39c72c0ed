#include "flows_command.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>

#include <optional>

#include "core/output_file.hpp"
#include "output.hpp"
#include "progress_bar.hpp"
#include "terminal.hpp"
#include "wiremill/error.hpp"

namespace wiremill::cli {
namespace {

std::string summary(const FlowStats& stats, double seconds) {
  std::string line = fmt::format("{} from {} in {:.3f} s on the {}", counted(stats.flows, "flow"),
                                 counted(stats.packets_read, "packet"), seconds,
                                 stats.device == Device::gpu ? "GPU" : "CPU");
  const char* separator = "; skipped: ";
  for (const auto& [reason, count] : stats.packets_skipped) {
    line += fmt::format("{}{} {}", std::exchange(separator, ", "), grouped_digits(count), reason);
  }
  return line;
}

}  // namespace

Exit run_flows(const FlowsArguments& arguments, const CommonOptions& common) {
  const auto started = std::chrono::steady_clock::now();
  const Context context = common.make_context();

  const Output output(common);
  std::vector<CaptureInput> inputs;
  for (const std::string& capture : arguments.captures) {
    if (capture == "-" && isatty(STDIN_FILENO) != 0)
      throw UsageError("standard input is a terminal, not a capture");
    inputs.emplace_back(std::filesystem::path(capture));
  }
  output.protect(arguments.captures);

  FlowReader reader(context, inputs, arguments.options);
  output.protect(reader.stats().input.paths);
  if (!reader.stats().device_note.empty()) say(reader.stats().device_note);
  std::optional<OutputFile> stats_file;
  if (!common.stats.empty()) stats_file.emplace(common.stats);
  const auto sink = output.open(context, reader.schema(),
                                {"src_ip", "src_port", "dst_ip", "dst_port", "protocol", "packets",
                                 "ip_bytes", "duration", "start_time", "end_reason"});
  {
    const ProgressBar bar([&] { return reader.progress(); }, !common.quiet && !output.streams_to_terminal());
    while (const std::optional<Table> batch = reader.next()) sink->write(*batch);
  }
  sink->finish();

  const FlowStats& stats = reader.stats();
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
  if (stats_file) {
    stats_file->write(to_json(stats, seconds));
    stats_file->commit();
  }
  for (const std::string& note : stats.input.notes) say(note);
  for (const Damage& damage : stats.input.damage) say(damage.message());
  if (!common.quiet) say(summary(stats, seconds));
  return stats.input.damage.empty() ? Exit::done : Exit::damaged_input;
}

}  // namespace wiremill::cli
