#include "core/text.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <array>

#include <bit>
#include <charconv>
#include <chrono>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/types.hpp"

namespace wiremill {
namespace {

constexpr std::size_t max_number_bytes = 32;

template <class T>
char* write_number(char* out, T value) {
  char* end = std::to_chars(out, out + max_number_bytes, value).ptr;
  // Readers that guess types from the first rows would otherwise take the column for integers.
  if (std::is_floating_point_v<T> && std::none_of(out, end, [](char c) { return c == '.' || c >= 'a'; }))
    end = std::copy_n(".0", 2, end);
  return end;
}

char* write_number(char* out, Type type, const Column& column, std::size_t index) {
  return visit_number(type, [&]<class T>(T) { return write_number(out, column.at<T>(index)); });
}

char* write_list(char* out, const Field& field, const Column& column, std::size_t row) {
  *out++ = '[';
  for (std::size_t item = 0; item < field.list_size; ++item) {
    if (item != 0) out = std::copy_n(", ", 2, out);
    out = write_number(out, field.type, column, row * field.list_size + item);
  }
  *out++ = ']';
  return out;
}

char* write_ipv4(char* out, std::span<const u8, 4> address) {
  // Each byte's digits and a dot, then their count. A table, because the lengths cannot be predicted.
  static const auto spellings = [] {
    std::array<std::array<char, 8>, 256> all{};
    for (std::size_t byte = 0; byte < all.size(); ++byte)
      all[byte][4] = static_cast<char>(fmt::format_to(all[byte].data(), "{}.", byte) - all[byte].data());
    return all;
  }();
  for (const u8 byte : address) {
    std::memcpy(out, spellings[byte].data(), 4);
    out += spellings[byte][4];
  }
  return out - 1;
}

/// Up to four hex digits, without a branch. Needs room for four.
char* write_group(char* out, u32 group) {
  const u32 nibbles = group >> 12 | (group & 0xf00) | (group & 0xf0) << 12 | (group & 0xf) << 24;
  const u32 letters = (nibbles + 0x0606'0606) >> 4 & 0x0101'0101;
  const int leading_zeros = std::countl_zero(static_cast<u16>(group | 1)) / 4;
  const u32 digits = (nibbles + 0x3030'3030 + letters * ('a' - '0' - 10)) >> 8 * leading_zeros;
  std::memcpy(out, &digits, sizeof digits);
  return out + 4 - leading_zeros;
}

/// As RFC 5952 asks. inet_ntop goes through sprintf, and would take as long as computing the flows.
char* write_ipv6(char* out, const AddressBytes& address) {
  constexpr int groups = 8;
  const auto group_at = [&](std::size_t group) { return address[2 * group] << 8 | address[2 * group + 1]; };
  int gap_start = groups;
  int gap_size = 1;
  for (int group = 0, zeros = 0; group < groups; ++group) {
    zeros = group_at(group) == 0 ? zeros + 1 : 0;
    if (zeros > gap_size) gap_start = group + 1 - (gap_size = zeros);
  }
  for (int group = 0; group < groups; ++group) {
    if (group == gap_start) {
      out = std::copy_n("::", 2, out);
      group += gap_size - 1;
      continue;
    }
    if (group != 0 && group != gap_start + gap_size) *out++ = ':';
    out = write_group(out, group_at(group));
  }
  return out;
}

}  // namespace

char* write_time(char* out, Nanoseconds time) {
  using namespace std::chrono;
  const sys_time<nanoseconds> point{nanoseconds{time}};
  const sys_days day = floor<days>(point);
  const year_month_day date{day};
  const hh_mm_ss clock{point - day};
  return fmt::format_to(out, FMT_COMPILE("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:09}Z"),
                        static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                        static_cast<unsigned>(date.day()), clock.hours().count(), clock.minutes().count(),
                        clock.seconds().count(), clock.subseconds().count());
}

char* write_address(char* out, const AddressBytes& address) {
  constexpr std::array<u8, 12> ipv4_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  const bool ipv4 = std::memcmp(ipv4_prefix.data(), address.data(), ipv4_prefix.size()) == 0;
  return ipv4 ? write_ipv4(out, std::span(address).last<4>()) : write_ipv6(out, address);
}

std::size_t max_text_bytes(const Field& field) {
  if (field.type == Type::address) return max_address_bytes;
  std::size_t longest = max_number_bytes * (1 + field.list_size);
  for (const std::string& label : field.labels) longest = std::max(longest, label.size());
  return longest;
}

char* write_value(char* out, const Field& field, const Column& column, std::size_t row) {
  if (field.list_size != 0) return write_list(out, field, column, row);
  switch (field.type) {
    case Type::timestamp: return write_time(out, column.at<Nanoseconds>(row));
    case Type::local_time: return write_time(out, column.at<Nanoseconds>(row)) - 1;  // Without the Z.
    case Type::address: return write_address(out, column.at<AddressBytes>(row));
    case Type::label: return std::ranges::copy(field.labels.at(column.at<u8>(row)), out).out;
    default: return write_number(out, field.type, column, row);
  }
}

std::string text_of_value(const Field& field, const Column& column, std::size_t row) {
  std::string text(max_text_bytes(field), '\0');
  text.resize(write_value(text.data(), field, column, row) - text.data());
  return text;
}

std::string printable(std::string_view text) {
  std::string safe;
  u8 previous = 0;
  for (const u8 byte : text) {
    const bool c1_control = previous == 0xc2 && byte >= 0x80 && byte < 0xa0;
    if (c1_control) safe.pop_back();
    if (c1_control || byte < 0x20 || byte == 0x7f) {
      safe += fmt::format("\\x{:02x}", byte);
    } else {
      safe += static_cast<char>(byte);
    }
    previous = byte;
  }
  return safe;
}

bool is_utf8(std::string_view text) {
  thread_local const std::unique_ptr<void, int (*)(iconv_t)> converter(iconv_open("WCHAR_T", "UTF-8"),
                                                                       iconv_close);
  thread_local std::wstring converted;
  converted.assign(text.size(), 0);
  char* in = const_cast<char*>(text.data());
  char* out = reinterpret_cast<char*>(converted.data());
  std::size_t in_left = text.size();
  std::size_t out_left = sizeof(wchar_t) * converted.size();
  // A wide character may lie beyond Unicode, and readers of our tables refuse such text.
  return iconv(converter.get(), &in, &in_left, &out, &out_left) != static_cast<std::size_t>(-1) &&
         std::ranges::all_of(converted, [](wchar_t character) { return character <= 0x10'ffff; });
}

std::string as_utf8(std::string_view bytes) {
  if (is_utf8(bytes)) return std::string(bytes);
  std::string text;
  for (const u8 byte : bytes) {
    if (byte < 0x80) {
      text += static_cast<char>(byte);
    } else {
      text += "\\x00";
      write_hex(&text[text.size() - 2], byte);
    }
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(),
                         [](char c) { return static_cast<char>(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c); });
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::array<std::string_view, 5> blanks{" ", "\t", "\r", "\n", "\xc2\xa0"};
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : blanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

std::optional<u64> parse_unsigned(std::string_view digits) {
  u64 value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  return error == std::errc() && end == digits.end() ? std::optional(value) : std::nullopt;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char character : from) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t at = 0; at < to.size(); ++at) {
      const std::size_t replaced = diagonal + (character == to[at] ? 0 : 1);
      diagonal = std::exchange(costs[at + 1], std::min({replaced, costs[at] + 1, costs[at + 1] + 1}));
    }
  }
  return costs.back();
}

}  // namespace wiremill
