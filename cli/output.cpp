#include "output.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "core/resources.hpp"
#include "preview.hpp"
#include "rotation.hpp"
#include "wiremill/error.hpp"

namespace wiremill::cli {
namespace {

namespace fs = std::filesystem;

struct Identity {
  dev_t device;
  ino_t inode;
  bool is_regular;

  bool operator==(const Identity&) const = default;
};

/// Identifies a file that exists, under any of its names. "-" stands for `standard_stream`.
std::optional<Identity> identity_of(const std::string& path, int standard_stream = STDOUT_FILENO) {
  struct stat status{};
  if ((path == "-" ? fstat(standard_stream, &status) : stat(path.c_str(), &status)) != 0) return std::nullopt;
  return Identity{.device = status.st_dev, .inode = status.st_ino, .is_regular = S_ISREG(status.st_mode)};
}

bool outputs_collide(const std::string& a, const std::string& b) {
  if (const auto identity = identity_of(a))
    return identity == identity_of(b) && identity != identity_of("/dev/null");
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(a), ignored) == fs::weakly_canonical(fs::absolute(b), ignored);
}

}  // namespace

Output::Output(const CommonOptions& options, Delivery delivery)
    : delivery_(delivery), path_(options.output.empty() ? "-" : options.output), stats_path_(options.stats) {
  std::error_code ignored;
  if (!options.format.empty()) {
    format_ = parse_table_format(options.format);
  } else if (path_ != "-" && !fs::is_other(path_, ignored)) {
    format_ = table_format_of(path_);
  } else if (!options.output.empty() || isatty(STDOUT_FILENO) == 0) {
    format_ = fs::path(path_).has_extension() ? table_format_of(path_) : TableFormat::csv;
  }
  if (delivery.rotate_seconds != 0 && (path_ == "-" || fs::is_other(path_, ignored)))
    throw UsageError("--rotate needs a file name: give one with -o");
  if (streams_to_terminal() && (format_ == TableFormat::parquet || format_ == TableFormat::arrow)) {
    throw UsageError("a terminal cannot show this format: name a file with -o");
  }
  if (!stats_path_.empty() && format_ && outputs_collide(stats_path_, path_)) {
    throw UsageError("the table and the stats cannot go to the same place");
  }
}

void Output::protect(const Context& context, const std::vector<std::string>& inputs) const {
  for (const std::string& path : {path_, stats_path_}) {
    const auto written = identity_of(path);
    if (!written || !written->is_regular) continue;
    context.resources().pool.for_each(inputs.size(), [&](std::size_t index, unsigned) {
      const std::string& input = inputs[index];
      if (identity_of(input, STDIN_FILENO) == written) {
        throw UsageError(
            fmt::format("{} is an input, and will not be overwritten", path == "-" ? input : path));
      }
    });
  }
}

bool Output::streams_to_terminal() const {
  return (format_ || delivery_.live) && path_ == "-" && isatty(STDOUT_FILENO) != 0;
}

std::unique_ptr<TableSink> Output::open(const Context& context, const Schema& schema,
                                        const std::vector<std::string>& preview_columns) const {
  if (!format_) return (delivery_.live ? open_ticker : open_preview)(schema, preview_columns);
  // A rotated file is for another program to pick up, so it too must appear whole.
  const Visibility visibility =
      delivery_.live && delivery_.rotate_seconds == 0 ? Visibility::as_written : Visibility::when_whole;
  const OpenSink open_file = [=, format = *format_](const std::string& path) {
    return open_table_writer(context, schema, path, format, visibility);
  };
  return delivery_.rotate_seconds != 0 ? open_rotating(path_, delivery_.rotate_seconds, open_file)
                                       : open_file(path_);
}

}  // namespace wiremill::cli
