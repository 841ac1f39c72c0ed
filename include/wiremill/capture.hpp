#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace wiremill {

/// What one thread reads of a capture at a time. It stays in the thread's cache.
inline constexpr std::size_t usual_batch_bytes = std::size_t{256} << 10;

/// A network interface. Capturing needs root or CAP_NET_RAW.
struct LiveInput {
  std::string interface;
  /// Seconds after which the capture ends; 0 is never.
  double duration = 0;
  /// The kernel's buffer, which carries the capture over bursts and pauses.
  std::size_t buffer_bytes = std::size_t{128} << 20;
};

/// A capture file, a folder of them, "-" for standard input, a capture's bytes, or, alone, an interface.
/// Bytes must outlive the operation that reads them.
using CaptureInput = std::variant<std::filesystem::path, std::span<const std::byte>, LiveInput>;

/// Part of the input that was damaged or unreadable.
struct Damage {
  std::string path;
  /// Where the first unusable record starts, counted after decompression. Absent if the whole file is lost.
  std::optional<std::uint64_t> offset;
  std::string reason;

  /// One line that names the file, the place and the reason.
  [[nodiscard]] std::string message() const;
};

struct CaptureReport {
  /// The captures that were found, without repeats.
  std::vector<std::string> paths;
  std::vector<Damage> damage;
  /// Things that a user should know and that are not damage.
  std::vector<std::string> notes;
};

struct Progress {
  /// Bytes of input as stored, so before decompression.
  std::uint64_t bytes_read = 0;
  /// Absent if an input is a pipe.
  std::optional<std::uint64_t> bytes_total;
  std::uint64_t packets_read = 0;
  /// By the kernel or the interface.
  std::uint64_t packets_dropped = 0;
};

}  // namespace wiremill
