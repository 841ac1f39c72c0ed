// How values are spelled wherever they leave as text, and small tools for text.
#pragma once

#include <cstddef>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "core/portable.hpp"
#include "wiremill/table.hpp"

namespace wiremill {

inline constexpr std::size_t max_address_bytes = 40;

/// The room that write_value needs for any value of a field that is not text.
std::size_t max_text_bytes(const Field& field);

/// Spells a value that is neither null nor text, and returns the end of the text.
char* write_value(char* out, const Field& field, const Column& column, std::size_t row);

std::string text_of_value(const Field& field, const Column& column, std::size_t row);

/// ISO 8601 in UTC, with nine digits of fraction.
char* write_time(char* out, Nanoseconds time);

/// Needs room for max_address_bytes.
char* write_address(char* out, const AddressBytes& address);

inline constexpr std::string_view hex_digits = "0123456789abcdef";

inline char* write_hex(char* out, u8 byte) {
  *out++ = hex_digits[byte >> 4];
  *out++ = hex_digits[byte & 15];
  return out;
}

/// Copies `part` of `whole`, and returns its end. A short part is copied as `Slack` bytes, which spares a
/// call and its branches on the size.
template <std::size_t Slack>
char* copy_with_slack(std::string_view part, std::string_view whole, char* out) {
  if (part.size() <= Slack && whole.end() - part.begin() >= std::ptrdiff_t{Slack}) {
    std::memcpy(out, part.data(), Slack);
  } else {
    std::memcpy(out, part.data(), part.size());
  }
  return out + part.size();
}

inline constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

inline std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

inline bool starts_as_utf16(std::string_view text) {
  return text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff");
}

bool is_utf8(std::string_view text);

/// Unchanged if it is UTF-8; otherwise bytes above 127 are written as \xNN.
std::string as_utf8(std::string_view bytes);

/// Replaces control characters with \xNN, so that a file name cannot drive a terminal.
std::string printable(std::string_view text);

std::string lower_case(std::string_view text);

/// Without white space and no-break spaces at its ends.
std::string_view trimmed(std::string_view text);

/// Nothing unless the whole text is decimal digits that fit.
std::optional<u64> parse_unsigned(std::string_view digits);

/// The fewest insertions, deletions and replacements that turn one text into the other.
std::size_t edit_distance(std::string_view from, std::string_view to);

}  // namespace wiremill
