#include "signature/clamav/digests.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <limits>

#include "signature/clamav/fields.hpp"

namespace wiremill::signature::clamav {
namespace {

constexpr std::array<std::size_t, 3> digit_counts{32, 40, 64};

class Hasher {
 public:
  explicit Hasher(Algorithm algorithm) {
    const std::array kinds{EVP_md5, EVP_sha1, EVP_sha256};
    if (!state_ || EVP_DigestInit(state_.get(), kinds[static_cast<u8>(algorithm)]()) != 1)
      throw FormatError("OpenSSL refuses to compute a digest");
  }

  void add(std::string_view bytes) { EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size()); }

  std::string digits() {
    std::array<u8, EVP_MAX_MD_SIZE> digest{};
    unsigned size = 0;
    EVP_DigestFinal(state_.get(), digest.data(), &size);
    return fmt::format("{:02x}", fmt::join(std::span(digest).first(size), ""));
  }

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> state_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

u32 first_digits_of(std::string_view digits) {
  u32 value = 0;
  for (const char digit : digits.substr(0, 8)) value = value << 4 | hex_digit(digit);
  return value;
}

}  // namespace

std::string digest_of(Algorithm algorithm, View& view, u64 at, u64 size) {
  constexpr u64 step = 256 << 10;
  Hasher hasher(algorithm);
  for (u64 done = 0; done < size; done += step)
    hasher.add(as_text(view.get(at + done, smaller(step, size - done))));
  return hasher.digits();
}

std::string digest_of(Algorithm algorithm, std::string_view text) {
  Hasher hasher(algorithm);
  hasher.add(text);
  return hasher.digits();
}

Digest Digest::parse(std::string_view line, bool starts_with_size) {
  const std::vector<std::string_view> fields = split(line, ':');
  if (fields.size() < 3 || fields[2].empty() || fields[2].size() > std::numeric_limits<u16>::max())
    throw FormatError(starts_with_size ? "size:digest:name is expected" : "digest:size:name is expected");
  require_levels(std::span(fields).subspan(3));
  const std::string_view digits = fields[starts_with_size ? 1 : 0];
  const std::string_view size = fields[starts_with_size ? 0 : 1];
  const auto* const kind = std::ranges::find(digit_counts, digits.size());
  if (kind == digit_counts.end() ||
      std::ranges::any_of(digits, [](char digit) { return hex_digit(digit) < 0; }))
    throw FormatError(quoted(digits) + " is not an MD5, SHA-1 or SHA-256 digest");
  return {.size = size == "*" ? any_size : number_of(size),
          .digits = digits.begin(),
          .name = fields[2].data(),
          .first_digits = first_digits_of(digits),
          .name_size = static_cast<u16>(fields[2].size()),
          .algorithm = static_cast<Algorithm>(kind - digit_counts.begin())};
}

void look_up(std::span<const Digest> digests, View& view, u64 at, u64 size,
             const std::function<void(std::string_view)>& found) {
  const auto kind_of = [](const Digest& digest) { return std::pair(digest.size, digest.algorithm); };
  for (const Algorithm algorithm : {Algorithm::md5, Algorithm::sha1, Algorithm::sha256}) {
    std::string digits;
    for (const u64 listed_size : {size, Digest::any_size}) {
      const auto candidates =
          std::ranges::equal_range(digests, std::pair(listed_size, algorithm), {}, kind_of);
      if (candidates.empty()) continue;
      if (digits.empty()) digits = digest_of(algorithm, view, at, size);
      for (const Digest& digest :
           std::ranges::equal_range(candidates, first_digits_of(digits), {}, &Digest::first_digits)) {
        if (lower_case({digest.digits, digits.size()}) == digits) found({digest.name, digest.name_size});
      }
    }
  }
}

}  // namespace wiremill::signature::clamav
