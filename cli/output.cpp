#include "output.hpp"

#include <unistd.h>

#include "core/file_identity.hpp"
#include "wiremill/error.hpp"

namespace wiremill::cli {
namespace {

namespace fs = std::filesystem;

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
  if (streams_to_terminal() && format_ && !is_text(*format_)) {
    throw UsageError("a terminal cannot show this format: name a file with -o");
  }
  if (!stats_path_.empty() && format_ && outputs_collide(stats_path_, path_)) {
    throw UsageError("the table and the stats cannot go to the same place");
  }
}

void Output::protect(const Context& context, const std::vector<std::string>& inputs) const {
  protect_inputs(context, path_, inputs);
  protect_inputs(context, stats_path_, inputs);
}

void Output::keep_apart_from(const std::string& path) const {
  if (!path.empty() &&
      (outputs_collide(path, path_) || (!stats_path_.empty() && outputs_collide(path, stats_path_))))
    throw UsageError("two outputs cannot go to the same place: " + path);
}

bool Output::streams_to_terminal() const {
  return (format_ || delivery_.live) && path_ == "-" && isatty(STDOUT_FILENO) != 0;
}

std::unique_ptr<TableSink> Output::open(const Context& context, const Schema& schema,
                                        const Preview& preview) const {
  if (!format_) return (delivery_.live ? open_ticker : open_preview)(schema, preview);
  return open_output(path_, delivery_, [=, format = *format_](const fs::path& path, Visibility visibility) {
    return open_table_writer(context, schema, path, format, visibility);
  });
}

}  // namespace wiremill::cli
