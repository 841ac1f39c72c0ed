#pragma once

#include <memory>
#include <span>
#include <vector>

#include "capture/file_cursor.hpp"

namespace wiremill::capture {

/// A range of a file, and the records that start in it. Its buffers are reused from one range to the next.
class alignas(64) Piece {
 public:
  /// Reads the range, and walks it from a guess at its first record.
  void speculate(const RandomAccess& file, u64 offset, std::size_t size, const Format& format,
                 Nanoseconds time_limit) noexcept;

  /// Walks again unless the guess was `start`. If every record is sound and in time, moves `start` past them
  /// and returns true.
  bool confirm(Position& start) noexcept;

  [[nodiscard]] const u8* bytes() const { return buffer_.data(); }
  [[nodiscard]] std::span<const Frame> frames() const { return frames_; }

 private:
  [[nodiscard]] std::span<const u8> filled() const { return std::span(buffer_).first(filled_); }
  bool read_until(std::size_t size);
  void walk_from(std::size_t from, const Format& format);

  const RandomAccess* file_ = nullptr;
  u64 offset_ = 0;
  std::size_t size_ = 0;
  Nanoseconds time_limit_ = end_of_time;
  std::vector<u8> buffer_;
  std::size_t filled_ = 0;
  std::vector<Frame> frames_;
  std::size_t walked_from_ = 0;
  const Format* walked_with_ = nullptr;
  Walk walk_;
  bool usable_ = false;
};

}  // namespace wiremill::capture
