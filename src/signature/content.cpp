#include "signature/content.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "wiremill/error.hpp"

namespace wiremill::signature {
namespace {

constexpr std::size_t head_bytes = 4096;

class ContentSource final : public SequentialSource {
 public:
  ContentSource(Content content, u64 begin, u64 end)
      : content_(std::move(content)), end_(smaller(end, content_.size())), position_(smaller(begin, end_)) {}

  [[nodiscard]] u64 stored_position() const override { return position_; }

 private:
  std::size_t produce(std::span<u8> into) override {
    const auto count = smaller<std::size_t>(into.size(), end_ - position_);
    content_.read(position_, into.first(count));
    position_ += count;
    return count;
  }

  Content content_;
  u64 end_;
  u64 position_;
};

Descriptor nameless_file() {
  const char* const folder = std::getenv("TMPDIR");
  std::string path = fmt::format("{}/wiremill-XXXXXX", folder != nullptr ? folder : "/tmp");
  Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (file.get() < 0) throw IoError("cannot make a temporary file", errno);
  unlink(path.c_str());
  return file;
}

void append(const Descriptor& file, Bytes bytes) {
  if (!write_all(file.get(), as_text(bytes))) throw IoError("cannot write a temporary file", errno);
}

}  // namespace

void Content::read(u64 at, std::span<u8> into) const {
  if (is_in_memory()) {
    std::ranges::copy(bytes_.subspan(at, into.size()), into.begin());
  } else if (file_->read_at(at, into) != into.size()) {
    throw FormatError("the file ends before its stated size");
  }
}

Bytes Content::get(u64 at, u64 size, std::vector<u8>& buffer) const {
  at = smaller(at, size_);
  size = smaller(size, size_ - at);
  if (is_in_memory()) return bytes_.subspan(at, size);
  buffer.resize(larger<std::size_t>(buffer.size(), size));
  read(at, std::span(buffer).first(size));
  return Bytes(buffer).first(size);
}

Content Content::copied_to(scanning::Arena& arena) const {
  Block block = arena.allocate(size_);
  const std::span copy(reinterpret_cast<u8*>(block.get()), size_);
  read(0, copy);
  return {std::move(block), copy};
}

std::unique_ptr<ByteSource> Content::open(u64 begin, u64 end) const {
  return std::make_unique<ContentSource>(*this, begin, end);
}

void Spool::write(Bytes bytes) {
  if (file_.get() < 0 && held_.size() + bytes.size() <= most_in_memory_) {
    held_.insert(held_.end(), bytes.begin(), bytes.end());
    return;
  }
  if (file_.get() < 0) file_ = nameless_file();
  append(file_, held_);
  held_.clear();
  append(file_, bytes);
}

Content Spool::finish(scanning::Arena& arena) {
  if (file_.get() >= 0) {
    lseek(file_.get(), 0, SEEK_SET);
    return Content(open_descriptor(std::exchange(file_, Descriptor()), {}));
  }
  Content content = Content(nullptr, held_).copied_to(arena);
  held_.clear();
  return content;
}

Block FileMemory::take(MemoryPool& pool, u64 bytes) {
  if (bytes > limit_) {
    throw FormatError(
        fmt::format("a rule must see all {} bytes at once, and the file memory is {}", bytes, limit_));
  }
  std::unique_lock lock(mutex_);
  freed_.wait(lock, [&] { return used_ + bytes <= limit_; });
  Block block = pool.allocate(bytes);
  used_ += bytes;
  lock.unlock();
  std::byte* const memory = block.get();
  return {memory, [this, bytes, block = std::move(block)](std::byte*) mutable {
            block.reset();
            const std::scoped_lock giving_back(mutex_);
            used_ -= bytes;
            freed_.notify_all();
          }};
}

Bytes View::get(u64 at, u64 size) {
  if (stop_.stop_requested()) throw Cancelled();
  if (at < head_bytes && size <= head_bytes - at && at + size <= content_.size())
    return head().subspan(at, size);
  return content_.get(at, size, buffer_);
}

Bytes View::head() { return head_.empty() ? content_.get(0, head_bytes, head_) : head_; }

Bytes View::whole() {
  constexpr std::size_t step = 64 << 20;
  if (content_.is_in_memory()) return content_.bytes();
  Block block = memory_.take(pool_, size());
  const std::span all(reinterpret_cast<u8*>(block.get()), size());
  for (std::size_t at = 0; at < all.size(); at += step) {
    if (stop_.stop_requested()) throw Cancelled();
    content_.read(at, all.subspan(at, smaller(step, all.size() - at)));
  }
  content_ = {std::move(block), all};
  return all;
}

}  // namespace wiremill::signature
