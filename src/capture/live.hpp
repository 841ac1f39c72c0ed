#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "capture/stream.hpp"

namespace wiremill::capture {

struct LiveOptions {
  /// The kernel applies it.
  std::string filter;
  u32 snap_length = 0;
  /// What read() passes to its consumer.
  unsigned worker = 0;
};

/// Starts capturing. Throws UsageError, IoError or FormatError.
std::unique_ptr<Stream> open_live(const LiveInput& input, const LiveOptions& options, std::stop_token cancel);

}  // namespace wiremill::capture
