#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>
#include <utility>

#include "core/byte_source.hpp"
#include "core/text.hpp"
#include "wiremill/error.hpp"
#include "wiremill/matcher.hpp"

namespace wiremill {
namespace {

constexpr std::string_view hex_prefix = PatternList::hex_prefix;
constexpr std::string_view text_prefix = "text:";
constexpr std::string_view name_prefix = "name:";
constexpr std::size_t max_name_bytes = 1024;

bool is_readable(std::string_view bytes) {
  bool is_ascii = true;
  for (const u8 byte : bytes) {
    if ((byte < ' ' && byte != '\t') || byte == 0x7f) return false;
    is_ascii = is_ascii && byte < 0x80;
  }
  return is_ascii || is_utf8(bytes);
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool is_space(char c) { return c == ' ' || c == '\t'; }

void decode_hex(std::string_view digits, std::string& bytes) {
  bytes.clear();
  for (std::size_t at = 0; at < digits.size(); ++at) {
    if (is_space(digits[at])) continue;
    const std::string_view pair = digits.substr(at++, 2);
    u8 byte = 0;
    if (pair.size() < 2 || std::from_chars(pair.begin(), pair.end(), byte, 16).ptr != pair.end()) {
      throw UsageError(fmt::format(
          "'{}' is not a pair of hex digits; to look for this very text, put text: before it", pair));
    }
    bytes += static_cast<char>(byte);
  }
}

/// Takes "name:NAME " off a line that goes on with "text:" or "hex:".
std::string_view take_name(std::string_view& line) {
  if (!line.starts_with(name_prefix)) return {};
  for (std::size_t at = name_prefix.size() + 1; at < line.size(); ++at) {
    const std::string_view rest = line.substr(at);
    if (!is_space(line[at - 1]) || !(rest.starts_with(text_prefix) || rest.starts_with(hex_prefix))) continue;
    return trimmed(std::exchange(line, rest).substr(name_prefix.size(), at - name_prefix.size()));
  }
  return {};
}

/// What may be a slip in a line that is taken literally, or null.
const char* oddity_of(std::string_view line) {
  if (line.starts_with(text_prefix) || line.starts_with(hex_prefix)) return nullptr;
  if (line.find('\0') != std::string_view::npos)
    return "holds a zero byte, as UTF-16 and compressed files do";
  if (is_space(line.front()) || is_space(line.back())) return "starts or ends with a space";
  const std::size_t colon = line.substr(0, name_prefix.size()).find(':');
  const std::string prefix = colon == std::string_view::npos ? "" : lower_case(line.substr(0, colon + 1));
  if (prefix != name_prefix && prefix != text_prefix && prefix != hex_prefix) return nullptr;
  return "starts like, but is not, hex:BYTES, text:TEXT or one of these after name:NAME";
}

/// A hash set of lines. The standard one would take longer than compiling them.
class SeenLines {
 public:
  explicit SeenLines(std::size_t most) : slots_(std::bit_ceil(most + most / 2 + 1)) {}

  bool insert(std::string_view line) {
    for (std::size_t at = std::hash<std::string_view>()(line);; ++at) {
      std::string_view& slot = slots_[at & (slots_.size() - 1)];
      if (slot == line) return false;
      if (!slot.empty()) continue;
      slot = line;
      return true;
    }
  }

 private:
  std::vector<std::string_view> slots_;
};

bool ends_line(char c) { return c == '\n' || c == '\r'; }

}  // namespace

void PatternList::add(std::string_view bytes, std::string_view name) {
  if (bytes.empty()) throw UsageError("a pattern is empty");
  if (bytes.size() > max_pattern_bytes)
    throw UsageError(
        fmt::format("a pattern has {} bytes, and the limit is {}", bytes.size(), max_pattern_bytes));
  if (name.size() > max_name_bytes || !is_readable(name))
    throw UsageError(fmt::format("a name must be UTF-8 text of at most {} bytes", max_name_bytes));
  if (size() == max_patterns) throw UsageError(fmt::format("there are more than {} patterns", max_patterns));
  if (larger(bytes_.size() + bytes.size(), names_.size() + name.size()) > max_pattern_list_bytes)
    throw UsageError("the patterns together exceed 2 GiB");
  bytes_ += bytes;
  names_ += name;
  places_.push_back({.bytes = static_cast<u32>(bytes_.size()), .name = static_cast<u32>(names_.size())});
  is_text_.push_back(is_readable(bytes));
  longest_label_ = larger(longest_label_, label_size(size() - 1));
}

char* PatternList::write_label(std::size_t index, char* to) const {
  if (const std::string_view label = stored_label(index); !label.empty())
    return copy_with_slack<label_slack>(label, name(index).empty() ? bytes_ : names_, to);
  to = std::ranges::copy(hex_prefix, to).out;
  for (const u8 byte : bytes(index)) to = write_hex(to, byte);
  return to;
}

std::string PatternList::label(std::size_t index) const {
  std::string text(label_size(index) + label_slack, '\0');
  text.resize(write_label(index, text.data()) - text.data());
  return text;
}

PatternList PatternList::parse(std::string_view text, std::string_view source) {
  if (starts_as_utf16(text))
    throw FormatError(fmt::format("{}: this is UTF-16 text; save the list as UTF-8", source));
  SeenLines seen(smaller<std::size_t>(std::ranges::count_if(text, ends_line), max_patterns) + 1);
  PatternList list;
  std::string decoded;
  for (u64 number = 1; !text.empty(); ++number) {
    // On every line, because lists are often joined with cat.
    text = without_byte_order_mark(text);
    std::string_view line(text.begin(), std::ranges::find_if(text, ends_line));
    text.remove_prefix(line.size());
    take_prefix(text, "\r");
    take_prefix(text, "\n");
    if (std::ranges::all_of(line, is_space) || !seen.insert(line)) continue;
    try {
      const std::string_view name = take_name(line);
      if (const char* oddity = list.doubt_.empty() ? oddity_of(line) : nullptr) {
        list.doubt_ = fmt::format(
            "{}: line {} is the first that {}. It is taken as it is; if you mean that, put text: before it",
            source, number, oddity);
      }
      if (!take_prefix(line, text_prefix) && take_prefix(line, hex_prefix)) {
        decode_hex(line, decoded);
        line = decoded;
      }
      list.add(line, name);
    } catch (const UsageError& error) {
      throw FormatError(fmt::format("{}: line {}: {}", source, number, error.what()));
    }
  }
  if (list.size() == 0) throw FormatError(fmt::format("{}: there are no patterns", source));
  return list;
}

PatternList PatternList::read(const std::filesystem::path& path) {
  return parse(read_file(path), path.string());
}

}  // namespace wiremill
