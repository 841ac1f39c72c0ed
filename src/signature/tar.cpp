#include "signature/tar.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <clocale>
#include <numeric>
#include <utility>

#include "wiremill/error.hpp"

namespace wiremill::signature {
namespace {

constexpr std::size_t header_bytes = 512;

bool is_whole_header(Bytes head) {
  constexpr std::size_t sum_at = 148;
  constexpr std::size_t sum_bytes = 8;
  if (head.size() < header_bytes) return false;
  std::string_view digits = as_text(head).substr(sum_at, sum_bytes);
  digits.remove_prefix(smaller(digits.find_first_not_of(' '), sum_bytes));
  u32 stated = 0;
  if (std::from_chars(digits.begin(), digits.end(), stated, 8).ec != std::errc()) return false;
  const auto sum = [&](std::size_t begin, std::size_t end) {
    return std::accumulate(&head[begin], &head[end - 1] + 1, 0U);
  };
  return stated == sum(0, sum_at) + sum_bytes * ' ' + sum(sum_at + sum_bytes, header_bytes);
}

/// libarchive converts names to the thread's locale, and drops those that it cannot spell there.
class InUtf8 {
 public:
  InUtf8() = default;
  InUtf8(const InUtf8&) = delete;
  InUtf8& operator=(const InUtf8&) = delete;
  ~InUtf8() { uselocale(before_); }

 private:
  static locale_t utf8() {
    static auto* const locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return locale;
  }

  locale_t before_ = uselocale(utf8());
};

class Tar final : public Archive {
 public:
  explicit Tar(Content content) : content_(std::move(content)) {
    if (!handle_) throw std::bad_alloc();
    archive_read_support_format_tar(handle_.get());
    archive_read_set_options(handle_.get(), "read_concatenated_archives");
    // It would not recognise an archive whose first header is damaged.
    for (Bytes block;
         !is_whole_header(block = content_.get(position_, header_bytes, buffer_)) && !block.empty();)
      position_ += header_bytes;
    starts_damaged_ = position_ != 0;
    archive_read_set_callback_data(handle_.get(), this);
    archive_read_set_read_callback(handle_.get(), supply);
    if (archive_read_open1(handle_.get()) != ARCHIVE_OK) fail();
  }

  std::optional<std::string> next() override {
    if (std::exchange(starts_damaged_, false)) throw FormatError("the tar's first header is damaged");
    const InUtf8 locale;
    for (archive_entry* entry = nullptr; !has_ended_;) {
      const int status = archive_read_next_header(handle_.get(), &entry);
      has_ended_ = status != ARCHIVE_OK && status != ARCHIVE_WARN && status != ARCHIVE_RETRY;
      if (status == ARCHIVE_EOF) break;
      if (status != ARCHIVE_OK && status != ARCHIVE_WARN) fail();
      const bool is_file =
          archive_entry_filetype(entry) == AE_IFREG && archive_entry_hardlink(entry) == nullptr;
      if (!is_file && archive_entry_size(entry) == 0) continue;
      member_ = {};
      const char* const name = archive_entry_pathname(entry);
      return name != nullptr ? name : "";
    }
    return std::nullopt;
  }

  /// By blocks, because archive_read_data() drops the bytes that came before an error.
  std::size_t read(std::span<u8> into) override {
    while (member_.hole == 0 && member_.block.empty() && !member_.has_ended) read_block();
    const auto count =
        smaller<std::size_t>(into.size(), member_.hole != 0 ? member_.hole : member_.block.size());
    if (member_.hole != 0) {
      std::fill_n(into.begin(), count, 0);
      member_.hole -= count;
    } else {
      std::copy_n(member_.block.begin(), count, into.begin());
      member_.block = member_.block.subspan(count);
    }
    return count;
  }

 private:
  struct Member {
    bool has_ended = false;
    /// Zeros of a sparse file, which come before the block.
    u64 hole = 0;
    Bytes block;
    i64 block_end = 0;
  };

  void read_block() {
    const void* bytes = nullptr;
    std::size_t size = 0;
    la_int64_t at = member_.block_end;
    const int status = archive_read_data_block(handle_.get(), &bytes, &size, &at);
    if (status < ARCHIVE_OK) fail();
    member_.has_ended = status != ARCHIVE_OK;
    member_.hole = larger<i64>(at - member_.block_end, 0);
    member_.block = {static_cast<const u8*>(bytes), member_.has_ended ? 0 : size};
    member_.block_end = at + std::ssize(member_.block);
  }

  [[noreturn]] void fail() const {
    const char* const reason = archive_error_string(handle_.get());
    throw FormatError(std::string("cannot unpack: ") +
                      (reason != nullptr ? reason : "the archive is damaged"));
  }

  static la_ssize_t supply(archive* handle, void* self, const void** bytes) {
    constexpr std::size_t step = 256 << 10;
    Tar& tar = *static_cast<Tar*>(self);
    try {
      const Bytes read = tar.content_.get(tar.position_, step, tar.buffer_);
      tar.position_ += std::ssize(read);
      *bytes = read.data();
      return std::ssize(read);
    } catch (const std::exception& error) {
      archive_set_error(handle, EIO, "%s", error.what());
      return ARCHIVE_FATAL;
    }
  }

  Content content_;
  i64 position_ = 0;
  std::vector<u8> buffer_;
  bool starts_damaged_ = false;
  bool has_ended_ = false;
  Member member_;
  std::unique_ptr<archive, decltype(&archive_read_free)> handle_{archive_read_new(), archive_read_free};
};

}  // namespace

/// The oldest form has no magic number.
bool is_tar(Bytes head) {
  using namespace std::string_view_literals;
  const std::string_view magic = head.size() >= header_bytes ? as_text(head).substr(257, 8) : "";
  return magic == "ustar  \0"sv || magic == "ustar\00000"sv || is_whole_header(head);
}

std::unique_ptr<Archive> open_tar(const Content& content) { return std::make_unique<Tar>(content); }

}  // namespace wiremill::signature
