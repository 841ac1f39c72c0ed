#include "core/byte_source.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "wiremill/error.hpp"

namespace wiremill {
namespace {

class SeekableSource : public ByteSource, public RandomAccess {
 public:
  std::size_t read(std::span<u8> into) final {
    const std::size_t count = read_at(position_, into);
    position_ += count;
    if (count == 0 && position_ < size()) throw FormatError("the file shrank while it was being read");
    return count;
  }
  [[nodiscard]] u64 stored_position() const final { return position_; }
  [[nodiscard]] const RandomAccess* random_access() const final { return this; }
  void seek(u64 offset) final { position_ = offset; }
  std::size_t peek(std::span<u8> into) final { return read_at(0, into); }

 private:
  u64 position_ = 0;
};

class FileSource final : public SeekableSource {
 public:
  FileSource(Descriptor file, u64 size) : file_(std::move(file)), size_(size) {}

  [[nodiscard]] u64 size() const override { return size_; }

  [[nodiscard]] std::size_t read_at(u64 offset, std::span<u8> into) const override {
    std::size_t done = 0;
    while (done < into.size()) {
      const ssize_t count =
          pread(file_.get(), into.data() + done, into.size() - done, static_cast<off_t>(offset + done));
      if (count > 0) {
        done += count;
      } else if (count == 0) {
        break;
      } else if (errno != EINTR) {
        throw IoError("cannot read", errno);
      }
    }
    return done;
  }

 private:
  Descriptor file_;
  u64 size_;
};

class MemorySource final : public SeekableSource {
 public:
  explicit MemorySource(std::span<const std::byte> bytes) : bytes_(bytes) {}

  [[nodiscard]] u64 size() const override { return bytes_.size(); }

  [[nodiscard]] std::size_t read_at(u64 offset, std::span<u8> into) const override {
    if (offset >= bytes_.size()) return 0;
    const std::size_t count = std::min<u64>(into.size(), bytes_.size() - offset);
    std::memcpy(into.data(), bytes_.data() + offset, count);
    return count;
  }

 private:
  std::span<const std::byte> bytes_;
};

class PipeSource final : public SequentialSource {
 public:
  PipeSource(Descriptor pipe, std::stop_token stop) : pipe_(std::move(pipe)), stop_(std::move(stop)) {
    fcntl(pipe_.get(), F_SETPIPE_SZ, 1 << 20);  // Only for speed, so failure does not matter.
  }

  [[nodiscard]] u64 stored_position() const override { return position_; }

 private:
  std::size_t produce(std::span<u8> into) override {
    constexpr int patience_ms = 50;
    while (!stop_.stop_requested()) {
      pollfd waiting{.fd = pipe_.get(), .events = POLLIN, .revents = 0};
      if (poll(&waiting, 1, patience_ms) <= 0) continue;
      const ssize_t count = ::read(pipe_.get(), into.data(), into.size());
      if (count >= 0) {
        position_ += count;
        return count;
      }
      if (errno != EINTR && errno != EAGAIN) throw IoError("cannot read", errno);
    }
    throw Cancelled();
  }

  Descriptor pipe_;
  std::stop_token stop_;
  u64 position_ = 0;
};

}  // namespace

std::size_t SequentialSource::read(std::span<u8> into) {
  if (peeked_.empty()) return produce(into);
  const auto count = static_cast<std::ptrdiff_t>(std::min(into.size(), peeked_.size()));
  std::copy_n(peeked_.begin(), count, into.begin());
  peeked_.erase(peeked_.begin(), peeked_.begin() + count);
  return count;
}

std::size_t SequentialSource::peek(std::span<u8> into) {
  while (peeked_.size() < into.size()) {
    const auto arrived = into.first(produce(into.first(into.size() - peeked_.size())));
    if (arrived.empty()) break;
    peeked_.insert(peeked_.end(), arrived.begin(), arrived.end());
  }
  const std::size_t count = std::min(into.size(), peeked_.size());
  std::copy_n(peeked_.begin(), count, into.begin());
  return count;
}

std::unique_ptr<ByteSource> open_path(const std::filesystem::path& path, std::stop_token stop) {
  // O_NONBLOCK moves the wait for a named pipe's writer from open, which cannot be cancelled, to poll.
  Descriptor file(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  return open_descriptor(std::move(file), std::move(stop));
}

std::unique_ptr<ByteSource> open_descriptor(Descriptor file, std::stop_token stop) {
  struct stat status{};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) throw IoError("cannot open", errno);
  if (S_ISREG(status.st_mode) && lseek(file.get(), 0, SEEK_CUR) == 0) {
    return std::make_unique<FileSource>(std::move(file), status.st_size);
  }
  return std::make_unique<PipeSource>(std::move(file), std::move(stop));
}

std::unique_ptr<ByteSource> open_memory(std::span<const std::byte> bytes) {
  return std::make_unique<MemorySource>(bytes);
}

std::string read_file(const std::filesystem::path& path) {
  constexpr u64 max_bytes = u64{4} << 30;
  constexpr std::size_t step = 64 << 10;
  std::string text;
  try {
    const std::unique_ptr<ByteSource> source = open_path(path, {});
    const u64 known_size = source->random_access() != nullptr ? source->random_access()->size() : 0;
    for (std::size_t count = 1; count != 0;) {
      if (larger<u64>(known_size, text.size()) > max_bytes)
        throw FormatError(path.string() + ": the file may not exceed 4 GiB");
      const std::size_t filled = text.size();
      text.resize(larger<u64>(known_size, filled) + step);
      count = source->read({reinterpret_cast<u8*>(text.data()) + filled, text.size() - filled});
      text.resize(filled + count);
    }
  } catch (const IoError& error) {
    throw IoError(path.string() + ": cannot read", error.number());
  }
  return text;
}

}  // namespace wiremill
