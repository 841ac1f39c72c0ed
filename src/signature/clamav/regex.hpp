#pragma once

#include <memory>
#include <mutex>

#include "signature/clamav/offset.hpp"

struct pcre2_real_code_8;

namespace wiremill::signature::clamav {

/// A regular expression with ClamAV's flags. Safe on any thread.
class Regex {
 public:
  /// Throws FormatError.
  Regex(std::string_view expression, std::string_view flags);

  /// Up to `enough`. `start` is the offset's range. Throws Cancelled, or FormatError if it takes too long.
  [[nodiscard]] u64 count(View& view, Range start, u64 enough) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
  /// Machine code is made only for those that are ever run.
  mutable std::once_flag made_fast_;
  bool counts_all_ = false;
  bool is_anchored_ = false;
  bool rolls_ = false;
  bool stays_inside_ = false;
};

}  // namespace wiremill::signature::clamav
