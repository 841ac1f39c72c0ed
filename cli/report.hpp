#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "command.hpp"
#include "wiremill/capture.hpp"
#include "wiremill/output_file.hpp"

namespace wiremill::cli {

/// What a command tells about its run: notes, damage, a summary and the --stats file.
class Report {
 public:
  /// Starts the clock.
  explicit Report(const CommonOptions& options) : options_(options) {}

  /// Once the inputs are known not to be the outputs.
  void begin(const std::string& device_note, const CaptureReport& input);

  [[nodiscard]] double seconds() const;

  Exit end(const CaptureReport& input, const std::string& stats_json, const std::string& summary);

 private:
  void tell_notes(const CaptureReport& input);

  const CommonOptions& options_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::size_t notes_told_ = 0;
  std::optional<OutputFile> stats_file_;
};

/// "`heading`12 not_ip, 3 malformed", or nothing if there are no counts.
std::string by_reason(const char* heading, const std::map<std::string, std::uint64_t>& counts);

}  // namespace wiremill::cli
