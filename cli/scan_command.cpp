#include "scan_command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "output.hpp"
#include "progress_bar.hpp"
#include "report.hpp"
#include "terminal.hpp"
#include "wiremill/error.hpp"

namespace wiremill::cli {
namespace {

std::string summary(const ScanStats& stats, double seconds) {
  std::string line =
      fmt::format("{} {} of {} in {} of {}, in {:.3f} s on the {}", grouped_digits(stats.matches),
                  stats.matches == 1 ? "match" : "matches", counted(stats.patterns, "pattern"),
                  counted(stats.bytes_scanned, "byte"), counted(stats.input.paths.size(), "file"), seconds,
                  stats.device == Device::gpu ? "GPU" : "CPU");
  return stats.traffic ? line + by_reason("; bytes not scanned: ", stats.traffic->bytes_not_scanned) : line;
}

}  // namespace

Exit run_scan(const ScanArguments& arguments, const CommonOptions& common) {
  Report report(common);
  const Context context = common.make_context();
  const Output output(common, {});
  if (arguments.patterns == "-" && std::ranges::count(arguments.paths, "-") != 0)
    throw UsageError("standard input cannot hold both the patterns and the text");
  output.protect(context, arguments.paths);
  output.protect(context, {arguments.patterns});
  const Matcher matcher(context, PatternList::read(arguments.patterns), arguments.matcher);
  if (!matcher.patterns().doubt().empty()) say(matcher.patterns().doubt());

  const std::vector<std::filesystem::path> paths(arguments.paths.begin(), arguments.paths.end());
  ScanReader reader(context, matcher, {paths.begin(), paths.end()}, arguments.options);
  const ScanStats& stats = reader.stats();
  output.protect(context, stats.input.paths);
  report.begin(stats.device_note, stats.input);
  const auto sink = output.open(
      context, reader.schema(),
      {"path", "offset", "pattern", "count", "src_ip", "src_port", "dst_ip", "dst_port", "protocol", "time"});
  {
    const ProgressBar bar([&] { return reader.progress(); }, !common.quiet && !output.streams_to_terminal());
    while (const std::optional<Table> batch = reader.next()) sink->write(*batch);
  }
  sink->finish();
  const double seconds = report.seconds();
  return report.end(stats.input, to_json(stats, seconds), summary(stats, seconds));
}

}  // namespace wiremill::cli
