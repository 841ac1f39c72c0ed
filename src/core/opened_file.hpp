#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "core/byte_source.hpp"

namespace wiremill {

/// A stop that its owner may request, and that follows the caller's.
class LinkedStop {
 public:
  explicit LinkedStop(const std::stop_token& cancel) : link_(cancel, [this] { request(); }) {}

  [[nodiscard]] std::stop_token token() const { return source_.get_token(); }
  void request() { source_.request_stop(); }

 private:
  std::stop_source source_;
  std::stop_callback<std::function<void()>> link_;
};

/// A file or a pipe whose first bytes are known, and still to be read.
struct OpenedFile {
  /// Throws IoError, FormatError or Cancelled.
  OpenedFile(const std::filesystem::path& path, const std::stop_token& cancel);

  /// Rethrows the current exception with the name in its message.
  [[noreturn]] void rethrow_named() const;

  std::string name;
  /// In lower case, with its dot.
  std::string ending;
  /// Ends the waiting for a pipe.
  std::unique_ptr<LinkedStop> stop;
  /// Decompressed.
  std::unique_ptr<ByteSource> source;
  bool is_pipe = false;
  /// Enough to tell a capture by.
  std::vector<u8> start;
};

/// For messages.
std::string name_of_path(const std::filesystem::path& path);

/// A file name's ending, in lower case and with its dot.
std::string ending_of(const std::filesystem::path& path);

}  // namespace wiremill
