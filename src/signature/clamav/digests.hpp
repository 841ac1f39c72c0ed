#pragma once

#include <functional>
#include <string_view>
#include <tuple>

#include "signature/content.hpp"

namespace wiremill::signature::clamav {

enum class Algorithm : u8 { md5, sha1, sha256 };

/// Of a stretch, in lower-case hex.
std::string digest_of(Algorithm algorithm, View& view, u64 at, u64 size);
std::string digest_of(Algorithm algorithm, std::string_view text);

/// One line of a list of digests. The line must outlive it.
struct Digest {
  /// "digest:size:name", or with the first two swapped. Throws FormatError or Skipped.
  static Digest parse(std::string_view line, bool starts_with_size);

  [[nodiscard]] auto key() const { return std::tuple(size, algorithm, first_digits); }
  bool operator<(const Digest& other) const { return key() < other.key(); }

  static constexpr u64 any_size = ~u64{0};

  u64 size;
  const char* digits;
  const char* name;
  u32 first_digits;
  u16 name_size;
  Algorithm algorithm;
};

/// Calls found(name) for each of the sorted digests that a stretch has. Most stretches are not even read,
/// because no digest has their size.
void look_up(std::span<const Digest> digests, View& view, u64 at, u64 size,
             const std::function<void(std::string_view)>& found);

}  // namespace wiremill::signature::clamav
