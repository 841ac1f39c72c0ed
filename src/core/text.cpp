#include "core/text.hpp"

#include <arpa/inet.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <chrono>
#include <cstring>

#include "core/portable.hpp"

namespace wiremill {
namespace {

constexpr std::size_t max_number_bytes = 32;

template <class T>
char* write_integer(char* out, T value) {
  return std::to_chars(out, out + max_number_bytes, value).ptr;
}

char* write_real(char* out, double value) {
  char* end = std::to_chars(out, out + max_number_bytes, value).ptr;
  // Readers that guess types from the first rows would otherwise take the column for integers.
  if (std::none_of(out, end, [](char c) { return c == '.' || c >= 'a'; })) end = std::copy_n(".0", 2, end);
  return end;
}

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
  if (std::ranges::equal(ipv4_prefix, std::span(address).first<12>())) {
    return fmt::format_to(out, FMT_COMPILE("{}.{}.{}.{}"), address[12], address[13], address[14],
                          address[15]);
  }
  inet_ntop(AF_INET6, address.data(), out, INET6_ADDRSTRLEN);
  return out + std::strlen(out);
}

}  // namespace

std::size_t max_text_bytes(const Field& field) {
  if (field.type == Type::address) return INET6_ADDRSTRLEN;
  std::size_t longest = max_number_bytes;
  for (const std::string& label : field.labels) longest = std::max(longest, label.size());
  return longest;
}

char* write_value(char* out, const Field& field, const Column& column, std::size_t row) {
  switch (field.type) {
    case Type::int16: return write_integer(out, column.at<i16>(row));
    case Type::int32: return write_integer(out, column.at<i32>(row));
    case Type::int64: return write_integer(out, column.at<i64>(row));
    case Type::float64: return write_real(out, column.at<double>(row));
    case Type::timestamp: return write_time(out, column.at<Nanoseconds>(row));
    case Type::address: return write_address(out, column.at<AddressBytes>(row));
    case Type::label: break;
  }
  return std::ranges::copy(field.labels.at(column.at<u8>(row)), out).out;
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

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](u8 c) { return static_cast<char>(std::tolower(c)); });
  return lower;
}

}  // namespace wiremill
