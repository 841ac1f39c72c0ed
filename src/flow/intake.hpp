#pragma once

#include <optional>
#include <vector>

#include "capture/filter.hpp"
#include "capture/part.hpp"
#include "flow/settings.hpp"
#include "names/scanner.hpp"

namespace wiremill::flow {

/// What the host does with frames before either back end sees them: filtering, rounding times, finding names.
class Intake {
 public:
  /// Throws UsageError.
  Intake(const Settings& settings, const std::string& filter, bool wants_names, unsigned workers);

  /// Called on several workers at once. The result is valid until that worker's next call.
  capture::Part prepare(capture::Part part, unsigned worker);

  /// Empty unless names are wanted.
  names::FindingParts findings_before(u64 record);

 private:
  struct alignas(64) Scratch {
    std::vector<packet::Frame> frames;
  };

  Convention convention_;
  std::optional<capture::Filter> filter_;
  std::optional<names::Scanner> scanner_;
  std::vector<Scratch> scratch_;
};

}  // namespace wiremill::flow
