// From what a user names to the files to scan.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/byte_source.hpp"
#include "core/thread_pool.hpp"
#include "wiremill/capture.hpp"

namespace wiremill::scanning {

struct Input {
  /// A file's is its path.
  std::string name;
  /// Absent for a pipe, and for a file that only claims to be empty, as those in /proc do.
  std::optional<u64> size;
  bool is_capture = false;
  /// One writer may fill several pipes in turn, so only the first can be looked at in advance.
  bool awaits_probe = false;
  /// It starts like compressed data, and not even its first bytes can be unpacked.
  bool is_broken_archive = false;
  /// For what cannot be opened by its name again.
  std::unique_ptr<ByteSource> source;

  [[nodiscard]] bool may_be_capture() const { return is_capture || awaits_probe; }
};

/// Nothing if some size is not known.
std::optional<u64> total_size(std::span<const Input> inputs);

/// For a message: "a", or "a and 2 more".
std::string first_of(const std::string& first, std::size_t count);

/// Finds out whether an open input is a capture. Throws IoError or Cancelled.
void probe(Input& input);

/// In the order given, and in a folder by name. What cannot be read is left out, and reported.
/// Throws UsageError, Cancelled, or IoError if nothing that was named exists.
std::vector<Input> list_inputs(ThreadPool& pool, const std::vector<CaptureInput>& named, bool finds_captures,
                               const std::stop_token& stop, CaptureReport& report);

}  // namespace wiremill::scanning
