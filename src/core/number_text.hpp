// Numbers as people and spreadsheets write them.
#pragma once

#include <charconv>
#include <string>
#include <string_view>

#include "core/portable.hpp"

namespace wiremill {

/// While it is open, a point is taken as the decimal mark.
enum class DecimalMark : u8 { open, point, comma };

/// Empty, or NA, N/A, #N/A, null or none in any letter case.
bool is_null_text(std::string_view cell);

/// Whether the whole text is a T that std::from_chars reads.
template <class T>
bool read_plain(std::string_view text, T& value) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end();
}

/// Says whether the cell is a number with this decimal mark, and if so spells it for std::from_chars.
bool respell_number(std::string_view cell, DecimalMark mark, std::string& plain);

/// With either decimal mark.
bool is_number_text(std::string_view cell);

}  // namespace wiremill
