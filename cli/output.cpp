#include "output.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "preview.hpp"
#include "wiremill/error.hpp"

namespace wiremill::cli {
namespace {

namespace fs = std::filesystem;

/// Identifies a regular file under any of its names. "-" stands for `standard_stream`.
std::optional<std::pair<dev_t, ino_t>> identity_of(const std::string& path, int standard_stream) {
  struct stat status{};
  const int result = path == "-" ? fstat(standard_stream, &status) : stat(path.c_str(), &status);
  if (result != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

}  // namespace

Output::Output(const CommonOptions& options)
    : path_(options.output.empty() ? "-" : options.output), stats_path_(options.stats) {
  std::error_code ignored;
  if (!options.format.empty()) {
    format_ = parse_table_format(options.format);
  } else if (path_ != "-" && !fs::is_other(path_, ignored)) {
    format_ = table_format_of(path_);
  } else if (!options.output.empty() || isatty(STDOUT_FILENO) == 0) {
    format_ = fs::path(path_).has_extension() ? table_format_of(path_) : TableFormat::csv;
  }
  if (streams_to_terminal() && (format_ == TableFormat::parquet || format_ == TableFormat::arrow)) {
    throw UsageError("a terminal cannot show this format: name a file with -o");
  }
  const auto place_of = [&](const std::string& path) {
    if (path == "-" || path == "/dev/stdout") return fs::path("-");
    return fs::weakly_canonical(fs::absolute(path), ignored);
  };
  if (!stats_path_.empty() && format_ && place_of(stats_path_) == place_of(path_) &&
      place_of(path_) != "/dev/null") {
    throw UsageError("the table and the stats cannot go to the same place");
  }
}

void Output::protect(const std::vector<std::string>& inputs) const {
  for (const std::string& path : {path_, stats_path_}) {
    const auto written = identity_of(path, STDOUT_FILENO);
    if (!written) continue;
    for (const std::string& input : inputs) {
      if (identity_of(input, STDIN_FILENO) == written) {
        throw UsageError(
            fmt::format("{} is an input, and will not be overwritten", path == "-" ? input : path));
      }
    }
  }
}

bool Output::streams_to_terminal() const { return format_ && path_ == "-" && isatty(STDOUT_FILENO) != 0; }

std::unique_ptr<TableSink> Output::open(const Context& context, const Schema& schema,
                                        std::vector<std::string> preview_columns) const {
  return format_ ? open_table_writer(context, schema, path_, *format_)
                 : open_preview(schema, std::move(preview_columns));
}

}  // namespace wiremill::cli
