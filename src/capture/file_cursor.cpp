#include "capture/file_cursor.hpp"

#include <array>
#include <cstring>
#include <utility>

#include "capture/part.hpp"
#include "core/decompress.hpp"

namespace wiremill::capture {

FileCursor::FileCursor(std::unique_ptr<ByteSource> source, std::size_t block_bytes)
    : block_bytes_(block_bytes) {
  const ByteSource* const stored = source.get();
  source_ = decompressed(std::move(source));
  is_compressed_ = source_.get() != stored;
  is_plain_file_ = random_access() != nullptr;
  std::array<u8, file_header_bytes> header{};
  const auto present = std::span(header).first(source_->peek(header));
  std::optional<FileStart> start = recognise_pcap(present);
  if (!start) start = recognise_pcapng(present);
  if (present.empty()) throw CutAtStart("the file is empty");
  if (!start) throw NotACapture("not a pcap or pcapng capture");
  if (present.size() < start->first_record) throw CutAtStart("the file header is cut short");
  format_ = start->format;
  read_until(start->first_record);
  walked_ = smaller(start->first_record, filled_);
  fill();
  start_time_ = larger<Nanoseconds>(due(), 0);
}

void FileCursor::fill() {
  std::size_t needed = 0;
  while (frames().size() < frames_for_due && !ended_) {
    const std::size_t missing = needed > walked_ ? needed - walked_ : 0;
    drop_consumed();
    read_until(walked_ + larger(missing, block_bytes_));
    Walk walk = format_->walk(std::span(buffer_).first(filled_), walked_, filled_, frames_);
    latest_ = latest_time(frames_);
    walked_ = walk.next;
    needed = walk.needed;
    if (walk.format) format_ = std::move(walk.format);
    if (!walk.damage.empty()) {
      end_with_damage(walk.damage + (is_compressed_ ? earlier_bytes_in_doubt : ""));
    } else if (!read_failure_.empty()) {
      end_with_damage(read_failure_);
    } else if (!source_ && walked_ < filled_) {
      end_with_damage("the last record is cut short");
    } else {
      ended_ = !source_;
    }
  }
}

Nanoseconds FileCursor::due() const {
  const auto waiting = frames();
  if (waiting.empty()) return no_time;
  const Nanoseconds own = waiting.front().time;
  const auto followers = waiting.first(smaller(waiting.size(), frames_for_due)).subspan(1);
  std::size_t earlier = 0;
  Nanoseconds first_earlier = own;
  for (const Frame& frame : followers) {
    if (frame.time < own && frame.time >= start_time_ && earlier++ == 0) first_earlier = frame.time;
  }
  return 2 * earlier > followers.size() ? first_earlier : own;
}

const RandomAccess* FileCursor::random_access() const { return source_ ? source_->random_access() : nullptr; }

void FileCursor::jump(const Position& position) {
  source_->seek(position.offset);
  stored_position_ = buffer_offset_ = position.offset;
  format_ = position.format;
  filled_ = walked_ = consumed_ = 0;
  frames_.clear();
}

void FileCursor::drop_consumed() {
  frames_.erase(frames_.begin(), frames_.begin() + static_cast<std::ptrdiff_t>(consumed_));
  consumed_ = 0;
  // The few frames that are left move one by one, so that other blocks between them are let go.
  u32 kept = 0;
  for (Frame& frame : frames_) {
    std::memmove(buffer_.data() + kept, buffer_.data() + frame.offset, frame.captured_bytes);
    frame.offset = std::exchange(kept, kept + frame.captured_bytes);
  }
  if (filled_ > walked_) std::memmove(buffer_.data() + kept, buffer_.data() + walked_, filled_ - walked_);
  buffer_offset_ += walked_ - kept;
  filled_ -= walked_ - kept;
  walked_ = kept;
}

void FileCursor::read_until(std::size_t size) {
  // Thousands of small files may be open together, so none gets more room than it can fill.
  if (const RandomAccess* file = random_access(); file != nullptr && file->size() >= stored_position_) {
    size = smaller<u64>(size, filled_ + (file->size() - stored_position_) + 1);
  }
  if (buffer_.size() < size) buffer_.resize(size);
  try {
    while (source_ && filled_ < size) {
      const std::size_t count = source_->read(std::span(buffer_).subspan(filled_, size - filled_));
      filled_ += count;
      stored_position_ = source_->stored_position();
      if (count == 0) source_.reset();
    }
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    read_failure_ = error.what();
    source_.reset();
  }
}

void FileCursor::end_with_damage(std::string reason) {
  damage_ = Damage{.path = {}, .offset = position().offset, .reason = std::move(reason)};
  source_.reset();
  ended_ = true;
}

}  // namespace wiremill::capture
