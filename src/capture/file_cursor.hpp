#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "capture/format.hpp"
#include "core/byte_source.hpp"
#include "wiremill/capture.hpp"
#include "wiremill/error.hpp"

namespace wiremill::capture {

/// The input is readable, but is some other kind of file.
class NotACapture : public FormatError {
 public:
  using FormatError::FormatError;
};

/// The file ends before its first record could start, as the newest of a capture program's files often does.
class CutAtStart : public FormatError {
 public:
  using FormatError::FormatError;
};

/// A place between two records of a file.
struct Position {
  u64 offset = 0;
  std::shared_ptr<const Format> format;
};

/// Reads one capture in order, on one thread. It alone decides what is the end and what is damage.
class FileCursor {
 public:
  static constexpr std::size_t frames_for_due = 13;

  /// Reads the first records. Throws IoError, FormatError or Cancelled.
  FileCursor(std::unique_ptr<ByteSource> source, std::size_t block_bytes);

  /// Reads on until frames_for_due are waiting or the file has ended.
  void fill();

  [[nodiscard]] std::span<const Frame> frames() const { return std::span(frames_).subspan(consumed_); }
  [[nodiscard]] const u8* bytes() const { return buffer_.data(); }
  void consume(std::size_t count) { consumed_ += count; }

  /// When the next frame is due in a merge with other files, after fill(). That is its time, unless most of
  /// its followers are earlier: timestamps from the far future must not hold up the rest of their file.
  /// Followers from before the file's start are themselves wild, and have no say.
  [[nodiscard]] Nanoseconds due() const;

  /// No waiting frame has a later time.
  [[nodiscard]] Nanoseconds latest() const { return latest_; }

  /// The first record that frames() does not hold.
  [[nodiscard]] Position position() const { return {.offset = buffer_offset_ + walked_, .format = format_}; }

  /// The file, if there is more of it and other threads can read that.
  [[nodiscard]] const RandomAccess* random_access() const;

  /// Continues at a later record. Needs random access, and no frames waiting.
  void jump(const Position& position);

  [[nodiscard]] bool is_plain_file() const { return is_plain_file_; }
  [[nodiscard]] u64 stored_position() const { return stored_position_; }
  [[nodiscard]] const std::optional<Damage>& damage() const { return damage_; }

 private:
  void drop_consumed();
  void read_until(std::size_t size);
  void end_with_damage(std::string reason);

  std::unique_ptr<ByteSource> source_;  ///< Closed as soon as it has no more to give.
  bool is_compressed_ = false;
  bool is_plain_file_ = false;
  Nanoseconds start_time_ = 0;
  std::size_t block_bytes_;
  std::shared_ptr<const Format> format_;
  std::vector<u8> buffer_;
  u64 buffer_offset_ = 0;
  std::size_t filled_ = 0;
  std::size_t walked_ = 0;
  std::vector<Frame> frames_;
  std::size_t consumed_ = 0;
  Nanoseconds latest_ = no_time;
  u64 stored_position_ = 0;
  std::string read_failure_;
  bool ended_ = false;
  std::optional<Damage> damage_;
};

}  // namespace wiremill::capture
