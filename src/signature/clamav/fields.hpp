// What the parsers of ClamAV's lines share.
#pragma once

#include <fmt/format.h>

#include <string_view>
#include <vector>

#include "core/text.hpp"
#include "wiremill/error.hpp"

namespace wiremill::signature::clamav {

/// That of ClamAV 1.4.6. Signatures may ask for a range of it.
inline constexpr u64 engine_level = 216;

/// Thrown for a signature that is well-formed, and that is not evaluated.
struct Skipped : std::exception {
  explicit Skipped(const char* reason) : reason(reason) {}

  const char* reason;
};

inline std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> fields;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    fields.push_back(text.substr(0, end));
  }
  return fields;
}

inline std::string quoted(std::string_view text) {
  constexpr std::size_t most_bytes = 40;
  return fmt::format("'{}{}'", as_utf8(text.substr(0, most_bytes)), text.size() > most_bytes ? "..." : "");
}

/// Small enough that sums of them cannot overflow.
inline u64 number_of(std::string_view digits) {
  const std::optional<u64> number = parse_unsigned(digits);
  if (!number || *number >> 40 != 0) throw FormatError(quoted(digits) + " is not a number");
  return *number;
}

/// -1 if it is none.
inline int hex_digit(char digit) {
  if (digit >= '0' && digit <= '9') return digit - '0';
  const int letter = (digit | 0x20) - 'a';
  return letter >= 0 && letter < 6 ? letter + 10 : -1;
}

inline void require_level(u64 least, u64 most = engine_level) {
  if (least > engine_level || most < engine_level) throw Skipped("other_engine_version");
}

/// For the optional fields that end a line.
inline void require_levels(std::span<const std::string_view> fields) {
  while (!fields.empty() && fields.back().empty()) fields = fields.first(fields.size() - 1);
  if (fields.size() > 2) throw FormatError("it has too many fields");
  if (!fields.empty())
    require_level(number_of(fields[0]), fields.size() == 2 ? number_of(fields[1]) : engine_level);
}

}  // namespace wiremill::signature::clamav
