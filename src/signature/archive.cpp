#include "signature/archive.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <clocale>
#include <numeric>
#include <utility>

#include "core/decompress.hpp"
#include "wiremill/error.hpp"

namespace wiremill::signature {
namespace {

using namespace std::string_view_literals;

/// The oldest form has no magic number, so the header's checksum tells.
bool is_tar(Bytes head) {
  constexpr std::size_t header_bytes = 512;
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

class Compressed final : public Archive {
 public:
  Compressed(const Content& content, std::string_view name) : source_(decompressed(content.open())) {
    const std::filesystem::path path(name.substr(name.find_last_of("/!") + 1));
    name_ = path.stem().string() + (path.extension() == ".tgz" ? ".tar" : "");
  }

  std::optional<std::string> next() override { return std::exchange(name_, std::nullopt); }
  std::size_t read(std::span<u8> into) override { return source_->read(into); }

 private:
  std::unique_ptr<ByteSource> source_;
  std::optional<std::string> name_;
};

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

class Bundle final : public Archive {
 public:
  Bundle(Content content, Packing packing) : content_(std::move(content)) {
    if (!handle_) throw std::bad_alloc();
    (packing == Packing::zip ? archive_read_support_format_zip
                             : archive_read_support_format_tar)(handle_.get());
    archive_read_set_callback_data(handle_.get(), this);
    archive_read_set_read_callback(handle_.get(), supply);
    archive_read_set_seek_callback(handle_.get(), seek);
    if (archive_read_open1(handle_.get()) != ARCHIVE_OK) fail();
  }

  std::optional<std::string> next() override {
    const InUtf8 locale;
    for (archive_entry* entry = nullptr;;) {
      const int status = archive_read_next_header(handle_.get(), &entry);
      if (status == ARCHIVE_EOF) return std::nullopt;
      if (status != ARCHIVE_OK && status != ARCHIVE_WARN) fail();
      const bool is_file =
          archive_entry_filetype(entry) == AE_IFREG && archive_entry_hardlink(entry) == nullptr;
      if (!is_file && archive_entry_size(entry) == 0) continue;
      member_ = {.is_encrypted = archive_entry_is_encrypted(entry) != 0,
                 .claims_no_bytes = archive_entry_size_is_set(entry) != 0 && archive_entry_size(entry) == 0};
      const char* const name = archive_entry_pathname(entry);
      return name != nullptr ? name : "";
    }
  }

  /// By blocks, because archive_read_data() drops the bytes that came before an error.
  std::size_t read(std::span<u8> into) override {
    if (member_.is_encrypted) throw FormatError("it is encrypted");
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
    bool is_encrypted = false;
    bool claims_no_bytes = false;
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
    // libarchive takes an empty LZMA stream for a damaged one.
    if (status < ARCHIVE_OK && !(member_.claims_no_bytes && member_.block_end == 0)) fail();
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
    Bundle& bundle = *static_cast<Bundle*>(self);
    try {
      const Bytes read = bundle.content_.get(bundle.position_, step, bundle.buffer_);
      bundle.position_ += std::ssize(read);
      *bytes = read.data();
      return std::ssize(read);
    } catch (const std::exception& error) {
      archive_set_error(handle, EIO, "%s", error.what());
      return ARCHIVE_FATAL;
    }
  }

  static la_int64_t seek(archive* /*handle*/, void* self, la_int64_t offset, int whence) {
    Bundle& bundle = *static_cast<Bundle*>(self);
    i64 target = whence == SEEK_CUR ? bundle.position_ : 0;
    if (whence == SEEK_END) target = static_cast<i64>(bundle.content_.size());
    if (__builtin_add_overflow(target, offset, &target) || target < 0) return ARCHIVE_FATAL;
    return bundle.position_ = target;
  }

  Content content_;
  i64 position_ = 0;
  std::vector<u8> buffer_;
  Member member_;
  std::unique_ptr<archive, decltype(&archive_read_free)> handle_{archive_read_new(), archive_read_free};
};

}  // namespace

Packing packing_of(Bytes head) {
  constexpr std::array<std::pair<std::string_view, Packing>, 5> magics{
      {{"PK\3\4", Packing::zip},
       {"PK00PK\3\4", Packing::zip},
       {"7z\xbc\xaf\x27\x1c", Packing::seven_zip},
       {"Rar!\x1a\7", Packing::rar},
       {"MSCF\0\0\0\0"sv, Packing::cab}}};
  constexpr std::array<std::pair<std::string_view, Packing>, 5> codecs{{{"gzip", Packing::gzip},
                                                                        {"bzip2", Packing::bzip2},
                                                                        {"xz", Packing::xz},
                                                                        {"zstd", Packing::zstd},
                                                                        {"lz4", Packing::lz4}}};
  // First, because a tar starts with a name, which may be anything.
  if (is_tar(head)) return Packing::tar;
  for (const auto& [magic, packing] : magics) {
    if (as_text(head).starts_with(magic)) return packing;
  }
  for (const std::string_view name = compression_name(head); const auto& [codec, packing] : codecs) {
    if (name == codec) return packing;
  }
  return Packing::none;
}

std::unique_ptr<Archive> open_archive(const Content& content, Packing packing, std::string_view name) {
  switch (packing) {
    case Packing::zip:
    case Packing::tar: return std::make_unique<Bundle>(content, packing);
    case Packing::seven_zip:
    case Packing::rar:
    case Packing::cab: throw FormatError("7z, RAR and CAB archives are not unpacked");
    default: return std::make_unique<Compressed>(content, name);
  }
}

}  // namespace wiremill::signature
