// The bytes of one file or member, wherever they lie.
#pragma once

#include <condition_variable>
#include <mutex>
#include <span>
#include <stop_token>
#include <string_view>
#include <vector>

#include "core/byte_source.hpp"
#include "core/descriptor.hpp"
#include "core/memory.hpp"
#include "scan/arena.hpp"

namespace wiremill::signature {

using Bytes = std::span<const u8>;

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Zero if the bytes end before it does.
inline u64 number_in(Bytes bytes, std::size_t at, std::size_t size, bool is_big_endian) {
  u64 value = 0;
  for (std::size_t index = 0; index < size && at + size <= bytes.size(); ++index)
    value = value << 8 | bytes[at + (is_big_endian ? index : size - 1 - index)];
  return value;
}

/// Safe on any thread.
class Content {
 public:
  Content() = default;
  Content(std::shared_ptr<const void> storage, Bytes bytes)
      : storage_(std::move(storage)), bytes_(bytes), size_(bytes.size()) {}
  /// The source has random access.
  explicit Content(std::shared_ptr<const ByteSource> source)
      : file_(source->random_access()), storage_(std::move(source)), size_(file_->size()) {}

  [[nodiscard]] u64 size() const { return size_; }
  [[nodiscard]] bool is_in_memory() const { return file_ == nullptr; }
  /// Only if it is in memory.
  [[nodiscard]] Bytes bytes() const { return bytes_; }

  /// Of a stretch that lies within it. Throws IoError, or FormatError if the file has shrunk.
  void read(u64 at, std::span<u8> into) const;

  /// As much of the stretch as lies within it. `buffer` is used if it is not in memory.
  Bytes get(u64 at, u64 size, std::vector<u8>& buffer) const;

  [[nodiscard]] Content copied_to(scanning::Arena& arena) const;
  [[nodiscard]] std::unique_ptr<ByteSource> open(u64 begin, u64 end) const;

 private:
  const RandomAccess* file_ = nullptr;
  std::shared_ptr<const void> storage_;
  Bytes bytes_;
  u64 size_ = 0;
};

/// Gathers bytes whose number is not known: in memory, and once they are many in a file without a name.
class Spool {
 public:
  explicit Spool(std::size_t most_in_memory) : most_in_memory_(most_in_memory) {}

  /// Throws IoError.
  void write(Bytes bytes);
  Content finish(scanning::Arena& arena);

 private:
  std::size_t most_in_memory_;
  std::vector<u8> held_;
  Descriptor file_;
};

/// Shares out the memory for files that must be seen in one piece.
class FileMemory {
 public:
  explicit FileMemory(std::size_t limit) : limit_(limit) {}

  /// Waits until others have given back enough. Throws FormatError if it exceeds the limit by itself.
  Block take(MemoryPool& pool, u64 bytes);

 private:
  std::size_t limit_;
  std::size_t used_ = 0;
  std::mutex mutex_;
  std::condition_variable freed_;
};

/// How one thread reads a content. Its calls throw as Content::read does, or Cancelled.
class View {
 public:
  View(Content content, MemoryPool& pool, FileMemory& memory, const std::stop_token& stop)
      : content_(std::move(content)), pool_(pool), memory_(memory), stop_(stop) {}

  [[nodiscard]] u64 size() const { return content_.size(); }
  [[nodiscard]] const std::stop_token& stop() const { return stop_; }

  /// The same way of reading, for other bytes.
  [[nodiscard]] View of(const Content& other) const { return {other, pool_, memory_, stop_}; }

  /// As much of the stretch as exists. Valid until the next call of this function.
  Bytes get(u64 at, u64 size);
  /// The first few KiB.
  Bytes head();
  Bytes whole();

 private:
  Content content_;
  MemoryPool& pool_;
  FileMemory& memory_;
  const std::stop_token& stop_;
  std::vector<u8> head_;
  std::vector<u8> buffer_;
};

}  // namespace wiremill::signature
