// Reading what came from the network.
#pragma once

#include <string>
#include <string_view>

#include "core/text.hpp"

namespace wiremill::names {

/// Reads big-endian fields. Past the end it yields zeros and empty views, and remembers that.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] bool ran_out() const { return ran_out_; }

  /// All that is left, if that is less.
  std::string_view take(u64 count) {
    if (count > rest_.size()) ran_out_ = true;
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  u64 number(std::size_t bytes) {
    u64 value = 0;
    for (const char byte : take(bytes)) value = value << 8 | static_cast<u8>(byte);
    return ran_out_ ? 0 : value;
  }

  /// Bytes that follow their count.
  std::string_view counted(std::size_t count_bytes) { return take(number(count_bytes)); }

  /// QUIC's integer, whose first two bits give its size.
  u64 variable_number() {
    const u64 first = number(1);
    const std::size_t more = (std::size_t{1} << (first >> 6)) - 1;
    return (first & 0x3f) << 8 * more | number(more);
  }

 private:
  std::string_view rest_;
  bool ran_out_ = false;
};

/// No name in DNS is longer. Longer ones are cut here.
inline constexpr std::size_t max_name_bytes = 255;
inline constexpr std::size_t max_escaped_bytes = 4 * max_name_bytes;

/// Appends printable ASCII as it is. Every other byte, the backslash and `separator` become \xNN.
inline void append_escaped(std::string& text, std::string_view bytes, char separator = '\\') {
  for (const char byte : bytes.substr(0, max_name_bytes)) {
    if (byte >= ' ' && byte < '\x7f' && byte != '\\' && byte != separator) {
      text += byte;
    } else {
      text += "\\x00";
      write_hex(&text[text.size() - 2], byte);
    }
  }
}

}  // namespace wiremill::names
