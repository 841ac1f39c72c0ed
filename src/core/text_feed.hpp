#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "core/opened_file.hpp"
#include "core/resources.hpp"

namespace wiremill {

/// A window that moves over a file's text in gulps that are large enough to share among the threads.
class TextFeed {
 public:
  /// Once `stopped` is set, a pipe ends with what has arrived. It may be null.
  TextFeed(Context context, OpenedFile file, const std::atomic<bool>* stopped);
  ~TextFeed();

  [[nodiscard]] const OpenedFile& file() const { return file_; }
  [[nodiscard]] std::string_view text() const { return {reinterpret_cast<const char*>(block_.get()), size_}; }

  /// Whether the text reaches the end of the file. That of a stopped pipe does not: its last line may be cut.
  [[nodiscard]] bool is_all() const { return is_all_; }

  /// Bytes before decompression.
  [[nodiscard]] u64 stored_position() const { return stored_position_; }

  /// Drops `used` bytes and adds a gulp, or what a pipe has as soon as it has anything. Returns false, and
  /// changes nothing, after the end. Throws IoError, FormatError or Cancelled.
  bool advance(std::size_t used);

 private:
  std::span<u8> make_room(std::size_t used, std::size_t added);
  void read_on_all_threads(std::size_t used);
  void take_arrived(std::size_t used);
  void read_ahead();

  Context context_;
  OpenedFile file_;
  const std::atomic<bool>* stopped_;
  std::size_t gulp_bytes_;
  Block block_;
  std::size_t size_ = 0;
  bool is_all_ = false;
  bool was_stopped_ = false;
  std::atomic<u64> stored_position_ = 0;

  // A pipe or a decompressor is read by a thread of its own, which shares these.
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::string arrived_;
  bool has_ended_ = false;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace wiremill
