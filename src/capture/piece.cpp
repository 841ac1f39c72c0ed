#include "capture/piece.hpp"

#include "capture/part.hpp"

namespace wiremill::capture {

void Piece::speculate(const RandomAccess& file, u64 offset, std::size_t size, const Format& format,
                      Nanoseconds time_limit) noexcept {
  // Reading a little too far spares the last record a second system call.
  constexpr std::size_t overlap_bytes = 2048;
  file_ = &file;
  offset_ = offset;
  size_ = size;
  time_limit_ = time_limit;
  filled_ = 0;
  walked_with_ = nullptr;
  try {
    read_until(size + overlap_bytes);
    if (const auto guess = format.guess_record(filled(), offset)) walk_from(*guess, format);
  } catch (...) {
    walked_with_ = nullptr;  // confirm() tries again.
  }
}

bool Piece::confirm(Position& start) noexcept {
  const std::size_t from = start.offset - offset_;
  try {
    if (from != walked_from_ || start.format.get() != walked_with_) walk_from(from, *start.format);
  } catch (...) {
    return false;
  }
  if (!usable_) return false;
  start.offset = offset_ + walk_.next;
  if (walk_.format) start.format = walk_.format;
  return true;
}

bool Piece::read_until(std::size_t size) {
  if (buffer_.size() < size) buffer_.resize(size);
  filled_ += file_->read_at(offset_ + filled_, std::span(buffer_).subspan(filled_, size - filled_));
  return filled_ == size;
}

void Piece::walk_from(std::size_t from, const Format& format) {
  walked_from_ = from;
  walked_with_ = &format;
  frames_.clear();
  walk_ = format.walk(filled(), from, size_, frames_);
  while (walk_.needed != 0 && read_until(walk_.needed)) {
    const std::shared_ptr<const Format> changed = walk_.format;
    walk_ = (changed ? *changed : format).walk(filled(), walk_.next, size_, frames_);
    if (!walk_.format) walk_.format = changed;
  }
  usable_ = walk_.damage.empty() && walk_.needed == 0 &&
            (time_limit_ == end_of_time || latest_time(frames_) <= time_limit_);
}

}  // namespace wiremill::capture
