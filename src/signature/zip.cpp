#include "signature/zip.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <utility>

#include "core/decompress.hpp"
#include "wiremill/error.hpp"

namespace wiremill::signature {
namespace {

constexpr std::string_view member_magic = "PK\3\4";
constexpr u64 member_header_bytes = 30;
constexpr u64 end_bytes = 22;
constexpr u64 needs_64_bits = 0xffff'ffff;
constexpr u64 step_bytes = 64 << 10;

u64 little(Bytes bytes, std::size_t at, std::size_t size) { return number_in(bytes, at, size, false); }

/// The numbers that did not fit their fields, in the order of the fields.
void widen(Bytes extras, std::initializer_list<u64*> numbers) {
  while (extras.size() >= 4 && little(extras, 0, 2) != 1)
    extras = extras.subspan(smaller<std::size_t>(4 + little(extras, 2, 2), extras.size()));
  for (std::size_t at = 4; u64* const number : numbers) {
    if (*number == needs_64_bits) *number = little(extras, std::exchange(at, at + 8), 8);
  }
}

struct Listed {
  u64 at;
  u64 stored_bytes;

  auto operator<=>(const Listed&) const = default;
};

/// Sorted. Nothing if the directory is missing or damaged.
std::optional<std::vector<Listed>> read_directory(const Content& content) {
  constexpr u64 wide_end_bytes = 56 + 20;
  constexpr u64 entry_bytes = 46;
  std::vector<u8> buffer;
  const u64 tail_at = content.size() - smaller(content.size(), wide_end_bytes + end_bytes + 0xffff);
  const Bytes tail = content.get(tail_at, content.size(), buffer);
  std::size_t end = tail.size() < end_bytes ? std::string_view::npos
                                            : as_text(tail).rfind("PK\5\6", tail.size() - end_bytes);
  if (end == std::string_view::npos) return std::nullopt;
  const bool is_wide =
      end >= wide_end_bytes && as_text(tail).substr(end - wide_end_bytes).starts_with("PK\6\6");
  if (is_wide) end -= wide_end_bytes;
  const u64 size = is_wide ? little(tail, end + 40, 8) : little(tail, end + 12, 4);
  if (size > tail_at + end) return std::nullopt;
  // Its offsets do not count what has been put before the archive.
  const u64 shift = tail_at + end - size - (is_wide ? little(tail, end + 48, 8) : little(tail, end + 16, 4));

  std::vector<Listed> members;
  for (u64 at = tail_at + end - size; at < tail_at + end;) {
    const Bytes entry = content.get(at, entry_bytes, buffer);
    if (!as_text(entry).starts_with("PK\1\2")) return std::nullopt;
    Listed member{.at = little(entry, 42, 4), .stored_bytes = little(entry, 20, 4)};
    u64 plain_bytes = little(entry, 24, 4);
    const u64 extras_at = at + entry_bytes + little(entry, 28, 2);
    const u64 extras_bytes = little(entry, 30, 2);
    at = extras_at + extras_bytes + little(entry, 32, 2);
    widen(content.get(extras_at, extras_bytes, buffer), {&plain_bytes, &member.stored_bytes, &member.at});
    member.at += shift;
    members.push_back(member);
  }
  std::ranges::sort(members);
  return members;
}

class Zip final : public Archive {
 public:
  explicit Zip(const Content& content) : content_(content) {
    std::optional<std::vector<Listed>> listed = read_directory(content);
    lacks_directory_ = !listed;
    if (listed) listed_ = std::move(*listed);
    // A program before the archive may well hold the magic number.
    if (!listed_.empty() && as_text(content.get(0, 2, buffer_)) != "PK") searched_ = listed_.front().at;
    if (inflateInit2(&inflater_, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }

  Zip(const Zip&) = delete;
  Zip& operator=(const Zip&) = delete;
  ~Zip() override { inflateEnd(&inflater_); }

  std::optional<std::string> next() override {
    if (std::exchange(lacks_directory_, false))
      throw FormatError("the zip's directory is missing or damaged");
    if (std::exchange(has_ended_, true)) return std::nullopt;
    if (bytes_taken_ > 2 * content_.size()) throw FormatError("the zip's members overlap");
    const bool has_listed = next_listed_ < listed_.size();
    const u64 limit = has_listed ? smaller(listed_[next_listed_].at, content_.size()) : content_.size();
    const u64 at = find_member(larger(searched_, position_), limit);
    if (at == limit && !has_listed) return std::nullopt;
    has_ended_ = false;
    searched_ = larger(searched_, at + 1);
    return open_member(at, at == limit ? std::optional(listed_[next_listed_++].stored_bytes) : std::nullopt);
  }

  std::size_t read(std::span<u8> into) override {
    if (is_encrypted_) throw FormatError("it is encrypted");
    if (other_) return other_->read(into);
    if (method_ == deflated) return inflate_into(into);
    if (method_ != stored) throw FormatError(fmt::format("the zip's method {} is not unpacked", method_));
    if (position_ == content_.size() && end_ > position_) throw FormatError("it is cut short");
    const auto count = smaller<std::size_t>(into.size(), smaller(end_, content_.size()) - position_);
    content_.read(std::exchange(position_, position_ + count), into.first(count));
    bytes_taken_ += count;
    return count;
  }

 private:
  static constexpr u64 stored = 0;
  static constexpr u64 deflated = 8;

  /// `limit` if there is none before it.
  u64 find_member(u64 at, u64 limit) {
    for (; at < limit; at += step_bytes) {
      const std::size_t found =
          as_text(content_.get(at, smaller(step_bytes + member_magic.size() - 1, limit - at), buffer_))
              .find(member_magic);
      if (found != std::string_view::npos) return at + found;
    }
    return limit;
  }

  std::string open_member(u64 at, std::optional<u64> listed_bytes) {
    Bytes header = content_.get(at, member_header_bytes, buffer_);
    if (header.size() < member_header_bytes || !as_text(header).starts_with(member_magic))
      throw FormatError(fmt::format("the zip's member at byte {} is damaged", at));
    const u64 name_bytes = little(header, 26, 2);
    header = content_.get(at, member_header_bytes + name_bytes + little(header, 28, 2), buffer_);
    const Bytes rest = header.subspan(member_header_bytes);
    const std::string name(as_text(rest).substr(0, name_bytes));
    const u64 flags = little(header, 6, 2);
    u64 stored_bytes = little(header, 18, 4);
    u64 plain_bytes = little(header, 22, 4);
    widen(rest.subspan(name.size()), {&plain_bytes, &stored_bytes});
    is_encrypted_ = (flags & 1) != 0;
    method_ = little(header, 8, 2);
    position_ = at + header.size();
    const bool has_size_behind = (flags & 8) != 0;
    if (!listed_bytes && has_size_behind && method_ != deflated)
      stored_bytes = find_member(position_, content_.size()) - position_;
    end_ = position_ + smaller(larger(listed_bytes.value_or(0), stored_bytes), content_.size());
    start_decoder();
    return name;
  }

  /// The other methods that are unpacked are whole bzip2, zstd or xz streams.
  void start_decoder() {
    inflateReset(&inflater_);
    inflater_.avail_in = 0;
    has_inflated_all_ = false;
    other_.reset();
    if (method_ == deflated && !is_encrypted_) return;
    searched_ = larger(searched_, end_);
    if (method_ == stored || is_encrypted_ || compression_name(content_.get(position_, 8, buffer_)).empty())
      return;
    other_ = decompressed(content_.open(position_, end_));
    bytes_taken_ += end_ - position_;
  }

  /// The stream tells its own end, whatever the headers say.
  std::size_t inflate_into(std::span<u8> into) {
    inflater_.next_out = into.data();
    inflater_.avail_out = into.size();
    while (inflater_.avail_out == into.size() && !has_inflated_all_) {
      if (inflater_.avail_in == 0) {
        const Bytes input = content_.get(
            position_, end_ > position_ ? smaller(step_bytes, end_ - position_) : step_bytes, buffer_);
        inflater_.next_in = const_cast<u8*>(input.data());
        inflater_.avail_in = input.size();
      }
      const u64 offered = inflater_.avail_in;
      const int status = inflate(&inflater_, Z_NO_FLUSH);
      position_ += offered - inflater_.avail_in;
      bytes_taken_ += offered - inflater_.avail_in;
      has_inflated_all_ = status == Z_STREAM_END;
      // The error comes again, once the bytes before it have been delivered.
      if (status != Z_OK && !has_inflated_all_ && inflater_.avail_out == into.size())
        throw FormatError(offered == 0 ? "it is cut short" : "its compressed data is damaged");
    }
    return into.size() - inflater_.avail_out;
  }

  Content content_;
  std::vector<u8> buffer_;
  std::vector<Listed> listed_;
  std::size_t next_listed_ = 0;
  bool lacks_directory_ = false;
  bool has_ended_ = false;
  /// No member that is not listed starts before it.
  u64 searched_ = 0;
  u64 bytes_taken_ = 0;

  // Of the open member.
  u64 method_ = stored;
  bool is_encrypted_ = false;
  bool has_inflated_all_ = false;
  u64 position_ = 0;
  u64 end_ = 0;
  z_stream inflater_{};
  std::unique_ptr<ByteSource> other_;
};

}  // namespace

bool ends_with_zip(const Content& content) {
  std::vector<u8> buffer;
  return as_text(content.get(content.size() - end_bytes, end_bytes, buffer)).starts_with("PK\5\6") &&
         !read_directory(content).value_or(std::vector<Listed>()).empty();
}

std::unique_ptr<Archive> open_zip(const Content& content) { return std::make_unique<Zip>(content); }

}  // namespace wiremill::signature
