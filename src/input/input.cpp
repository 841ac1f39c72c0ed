#include "wiremill/input.hpp"

#include <algorithm>
#include <utility>

#include "flow/open_stream.hpp"
#include "input/capture_input.hpp"
#include "input/table_input.hpp"
#include "wiremill/error.hpp"

namespace wiremill {
namespace {

namespace fs = std::filesystem;

bool is_standard_input(const CaptureInput& input) {
  const auto* path = std::get_if<fs::path>(&input);
  return path != nullptr && *path == "-";
}

bool is_pipe(const CaptureInput& input) {
  std::error_code unknown;  // Opening it will give the reason.
  const auto* path = std::get_if<fs::path>(&input);
  return is_standard_input(input) || (path != nullptr && fs::is_other(*path, unknown));
}

Input::Origin origin_of(const std::vector<CaptureInput>& inputs) {
  if (flow::live_input(inputs) != nullptr) return Input::Origin::interface;
  return std::ranges::any_of(inputs, is_pipe) ? Input::Origin::pipe : Input::Origin::stored;
}

std::string name_of_input(const CaptureInput& input) {
  if (const auto* live = std::get_if<LiveInput>(&input)) return live->interface;
  const auto* path = std::get_if<fs::path>(&input);
  return path != nullptr ? name_of_path(*path) : "<bytes>";
}

/// An empty file suits both tables and captures.
enum class Content : u8 { empty, table, capture };

/// A pipe cannot be opened again, and so stays in `kept`.
Content content_of(const CaptureInput& named, std::optional<OpenedFile>& kept,
                   const std::stop_token& cancel) {
  std::error_code unknown;
  const auto* path = std::get_if<fs::path>(&named);
  if (path == nullptr || (*path != "-" && fs::is_directory(*path, unknown))) return Content::capture;
  if (input::is_columnar(*path)) return Content::table;
  OpenedFile file(*path, cancel);
  Content content = input::is_capture(file) ? Content::capture : Content::table;
  if (file.start.empty()) content = Content::empty;
  if (file.is_pipe) kept = std::move(file);
  return content;
}

}  // namespace

std::unique_ptr<Input> open_input(const Context& context, const std::vector<CaptureInput>& inputs,
                                  const InputOptions& options, const std::stop_token& cancel) {
  if (inputs.empty()) throw UsageError("no input was given");
  if (std::ranges::count_if(inputs, is_standard_input) > 1)
    throw UsageError("standard input can be read only once");
  std::optional<OpenedFile> first;
  Content common = Content::empty;
  for (const CaptureInput& named : inputs) {
    if (cancel.stop_requested()) throw Cancelled();
    // One writer may fill several pipes in turn, so only the first input is waited for.
    if (&named != inputs.data() && is_pipe(named)) continue;
    const Content content = content_of(named, first, cancel);
    if (common == Content::empty) common = content;
    if (content != Content::empty && content != common) input::refuse_mixture(name_of_input(named));
  }
  const char* const option = input::option_for_captures(options);
  if (common == Content::capture || (common == Content::empty && option != nullptr))
    return input::open_captures(context, inputs, std::move(first), origin_of(inputs), options, cancel);
  if (option != nullptr)
    throw UsageError(name_of_input(inputs.front()) + ": this is a table, and the option " + option +
                     " needs a capture");
  std::vector<fs::path> paths;
  paths.reserve(inputs.size());
  for (const CaptureInput& named : inputs) paths.push_back(std::get<fs::path>(named));
  return input::open_tables(context, std::move(paths), std::move(first), origin_of(inputs), options, cancel);
}

}  // namespace wiremill
