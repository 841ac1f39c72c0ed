#include "report.hpp"

#include <fmt/format.h>

#include <utility>

#include "terminal.hpp"

namespace wiremill::cli {

void Report::begin(const std::string& device_note, const CaptureReport& input) {
  if (!device_note.empty()) say(device_note);
  tell_notes(input);
  if (!options_.stats.empty()) stats_file_.emplace(options_.stats);
}

double Report::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - started_).count();
}

Exit Report::end(const CaptureReport& input, const std::string& stats_json, const std::string& summary) {
  if (stats_file_) {
    stats_file_->write(stats_json);
    stats_file_->commit();
  }
  tell_notes(input);
  for (const Damage& damage : input.damage) say(damage.message());
  if (!options_.quiet) say(summary);
  return input.damage.empty() ? Exit::done : Exit::damaged_input;
}

void Report::tell_notes(const CaptureReport& input) {
  for (; notes_told_ < input.notes.size(); ++notes_told_) say(input.notes[notes_told_]);
}

std::string by_reason(const char* heading, const std::map<std::string, std::uint64_t>& counts) {
  std::string text;
  for (const auto& [reason, count] : counts)
    text += fmt::format("{}{} {}", std::exchange(heading, ", "), grouped_digits(count), reason);
  return text;
}

}  // namespace wiremill::cli
