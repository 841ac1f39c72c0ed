#include "scan_command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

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

std::string summary(const FindingStats& stats, double seconds) {
  return fmt::format("{} by {} in {} of {}{}, in {:.3f} s on the {}", counted(stats.findings, "finding"),
                     counted(stats.signatures, "signature"), counted(stats.bytes_scanned, "byte"),
                     counted(stats.input.paths.size(), "file"),
                     stats.members == 0 ? "" : " and " + counted(stats.members, "member"), seconds,
                     stats.device == Device::gpu ? "GPU" : "CPU");
}

SignatureSources sources_of(const ScanArguments& arguments) {
  SignatureSources sources{.clamav = {arguments.clamav.begin(), arguments.clamav.end()}};
  std::ranges::transform(arguments.yara, std::back_inserter(sources.yara), YaraSource::parse);
  for (const std::string& definition : arguments.define) {
    const std::size_t equals = definition.find('=');
    if (equals == std::string::npos || equals == 0)
      throw UsageError("--define takes NAME=VALUE, not " + definition);
    sources.define[definition.substr(0, equals)] = parse_yara_value(definition.substr(equals + 1));
  }
  return sources;
}

class Scan {
 public:
  Scan(const ScanArguments& arguments, const CommonOptions& common)
      : arguments_(arguments),
        common_(common),
        report_(common),
        context_(common.make_context()),
        output_(common, {}) {
    const auto names_pipe = [](const std::vector<std::string>& paths) {
      return std::ranges::count(paths, "-") != 0;
    };
    if ((arguments.patterns == "-" || names_pipe(arguments.yara)) && names_pipe(arguments.paths))
      throw UsageError("standard input cannot hold both the patterns and the text");
    output_.protect(context_, arguments.paths);
    for (const std::string& path : arguments.paths) inputs_.emplace_back(std::filesystem::path(path));
  }

  Exit for_patterns() {
    output_.protect(context_, {arguments_.patterns});
    const Matcher matcher(context_, PatternList::read(arguments_.patterns), arguments_.matcher);
    if (!matcher.patterns().doubt().empty()) say(matcher.patterns().doubt());
    ScanReader reader(context_, matcher, inputs_, arguments_.options);
    return deliver(reader, {"path", "offset", "pattern", "count", "src_ip", "src_port", "dst_ip", "dst_port",
                            "protocol", "time"});
  }

  Exit for_signatures() {
    const Signatures signatures(context_, sources_of(arguments_));
    output_.protect(context_, signatures.files());
    if (!signatures.skipped().empty()) say(signatures.skipped_note());
    FindingOptions options = arguments_.finding_options;
    options.raw = arguments_.options.raw;
    FindingReader reader(context_, signatures, inputs_, options);
    return deliver(reader, {"path", "rule", "member", "tags"});
  }

 private:
  template <class Reader>
  Exit deliver(Reader& reader, const std::vector<std::string>& previewed) {
    const auto& stats = reader.stats();
    output_.protect(context_, stats.input.paths);
    report_.begin(stats.device_note, stats.input);
    const auto sink = output_.open(context_, reader.schema(), {.columns = previewed});
    bool has_matched = false;
    {
      const ProgressBar bar([&] { return reader.progress(); },
                            !common_.quiet && !output_.streams_to_terminal());
      for (; const std::optional<Table> batch = reader.next(); has_matched = true) sink->write(*batch);
    }
    sink->finish();
    const double seconds = report_.seconds();
    const Exit exit = report_.end(stats.input, to_json(stats, seconds), summary(stats, seconds));
    return has_matched && arguments_.fails_on_match ? Exit::matched : exit;
  }

  const ScanArguments& arguments_;
  const CommonOptions& common_;
  Report report_;
  Context context_;
  Output output_;
  std::vector<CaptureInput> inputs_;
};

}  // namespace

Exit run_scan(const ScanArguments& arguments, const CommonOptions& common) {
  const bool has_signatures = !arguments.clamav.empty() || !arguments.yara.empty();
  if (!has_signatures && arguments.patterns.empty())
    throw UsageError("--patterns, --clamav or --yara is required");
  Scan scan(arguments, common);
  return has_signatures ? scan.for_signatures() : scan.for_patterns();
}

}  // namespace wiremill::cli
