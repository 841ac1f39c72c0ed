#include "core/number_text.hpp"

#include <algorithm>
#include <array>

namespace wiremill {
namespace {

bool accept(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

std::size_t move_digits(std::string_view& text, std::string& plain) {
  const std::size_t count =
      std::ranges::find_if(text, [](char c) { return c < '0' || c > '9'; }) - text.begin();
  plain += text.substr(0, count);
  text.remove_prefix(count);
  return count;
}

/// Returns whether the digits, if they are grouped, are so in threes and by one kind of separator.
bool move_whole_part(std::string_view& text, DecimalMark mark, std::string& plain) {
  const bool starts_with_zero = text.starts_with('0');
  const std::size_t leading = move_digits(text, plain);
  if (leading == 0 || leading > 3 || starts_with_zero) return true;
  // The last three are the no-break, the narrow no-break and the thin space.
  const std::array<std::string_view, 6> separators{
      mark == DecimalMark::comma ? "." : ",", " ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x89"};
  for (const std::string_view separator : separators) {
    if (!text.starts_with(separator)) continue;
    while (accept(text, separator)) {
      if (move_digits(text, plain) != 3) return false;
    }
    break;
  }
  return true;
}

bool is_word(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, {}, [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
}

}  // namespace

bool is_null_text(std::string_view cell) {
  constexpr std::array<std::string_view, 6> words{"", "na", "n/a", "#n/a", "null", "none"};
  return std::ranges::any_of(words, [&](std::string_view word) { return is_word(cell, word); });
}

bool respell_number(std::string_view cell, DecimalMark mark, std::string& plain) {
  constexpr std::string_view unicode_minus = "\xe2\x88\x92";
  plain.clear();
  if (!accept(cell, "+") && (accept(cell, "-") || accept(cell, unicode_minus))) plain += '-';
  if (is_word(cell, "nan") || is_word(cell, "inf") || is_word(cell, "infinity")) {
    plain += cell;
    return true;
  }
  const std::size_t sign_bytes = plain.size();
  if (!move_whole_part(cell, mark, plain)) return false;
  std::size_t digits = plain.size() - sign_bytes;
  if (accept(cell, mark == DecimalMark::comma ? "," : ".")) {
    plain += '.';
    const std::size_t fraction = move_digits(cell, plain);
    if (fraction == 0 && mark == DecimalMark::comma) return false;
    digits += fraction;
  }
  if (accept(cell, "e") || accept(cell, "E")) {
    plain += !accept(cell, "+") && accept(cell, "-") ? "e-" : "e";
    if (move_digits(cell, plain) == 0) return false;
  }
  return digits != 0 && cell.empty();
}

bool is_number_text(std::string_view cell) {
  std::string plain;
  return respell_number(cell, DecimalMark::point, plain) || respell_number(cell, DecimalMark::comma, plain);
}

}  // namespace wiremill
