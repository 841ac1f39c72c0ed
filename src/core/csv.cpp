#include "core/csv.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace wiremill {
namespace {

/// Finds the separators, quotes and line ends of a text, 64 bytes at a time.
class Marks {
 public:
  Marks(std::string_view text, char separator) : text_(text), separator_(separator), bits_(marks_at(0)) {}

  /// The place of the next one, or the text's size.
  std::size_t next() {
    while (bits_ == 0) {
      if (block_ + block_bytes >= text_.size()) return text_.size();
      bits_ = marks_at(block_ += block_bytes);
    }
    const std::size_t place = block_ + std::countr_zero(bits_);
    bits_ &= bits_ - 1;
    return place;
  }

 private:
  static constexpr std::size_t block_bytes = 64;

  [[nodiscard]] u64 marks_at(std::size_t start) const {
    if (start + block_bytes <= text_.size()) return marks_of(text_.data() + start);
    std::array<char, block_bytes> padded{};
    std::ranges::copy(text_.substr(start), padded.begin());
    return marks_of(padded.data());
  }

  [[nodiscard]] u64 marks_of(const char* block) const {
    using Bytes = char __attribute__((vector_size(16)));
    // Multiplying by it gathers the lowest bits of a word's bytes in the highest byte.
    constexpr u64 gather = 0x0102'0408'1020'4080;
    const char second_separator = separator_ == blank_separator ? '\t' : separator_;
    u64 bits = 0;
    for (std::size_t at = 0; at < block_bytes; at += sizeof(Bytes)) {
      Bytes bytes;
      std::memcpy(&bytes, block + at, sizeof bytes);
      const auto [low, high] =
          std::bit_cast<std::array<u64, 2>>(((bytes == separator_) | (bytes == second_separator) |
                                             (bytes == '"') | (bytes == '\n') | (bytes == '\r')) &
                                            1);
      bits |= (low * gather >> 56 | high * gather >> 56 << 8) << at;
    }
    return bits;
  }

  std::string_view text_;
  char separator_;
  std::size_t block_ = 0;
  u64 bits_;
};

class CsvReader final : public RecordReader {
 public:
  CsvReader(std::string_view text, bool is_all, char separator)
      : RecordReader(text, is_all),
        marks_(text, separator),
        drops_empty_cells_(separator == blank_separator) {}

 private:
  /// Zero at the end of the text.
  [[nodiscard]] char at(std::size_t place) const { return place < text().size() ? text()[place] : '\0'; }

  std::optional<std::size_t> split(std::vector<std::string_view>& cells) override {
    joined_.clear();
    for (std::size_t start = position();;) {
      std::size_t end = marks_.next();
      char mark = at(end);
      if (mark != '"') {
        cells.emplace_back(text().data() + start, end - start);
      } else if (read_with_quotes(start, end, cells.emplace_back())) {
        mark = at(end);
      } else {
        return std::nullopt;
      }
      if (mark == '\n' || mark == '\r' || mark == '\0') {
        if (drops_empty_cells_) std::erase(cells, std::string_view());
        return end_of_record(end);
      }
      start = end + 1;
    }
  }

  std::optional<std::size_t> end_of_record(std::size_t last) {
    if (at(last) == '\r' && at(last + 1) == '\n') last = marks_.next();
    if (at(last) != '\n' && last + 1 >= text().size() && !is_all()) return std::nullopt;
    return smaller(last + 1, text().size());
  }

  /// Moves `end` from the cell's first quote to the cell's end, and returns whether the quote is closed.
  bool read_with_quotes(std::size_t start, std::size_t& end, std::string_view& cell) {
    const bool opens = text().find_first_not_of(' ', start) == end;
    std::string_view quoted;
    bool has_doubled_quote = false;
    if (opens) {
      const std::size_t first = end + 1;
      for (end = marks_.next(); at(end) != '"' || at(end + 1) == '"'; end = marks_.next()) {
        if (end == text().size()) return false;
        if (at(end) != '"') continue;
        has_doubled_quote = true;
        marks_.next();
      }
      quoted = text().substr(first, end - first);
      start = end + 1;
    }
    while (at(end) == '"') end = marks_.next();
    const std::string_view plain = text().substr(start, end - start);
    const bool has_tail = !trimmed_quickly(plain).empty();
    // The quote that seemed to close this cell has then opened one in a later row.
    if (has_tail && quoted.find_first_of("\r\n") != std::string_view::npos) return false;
    if (!opens) {
      cell = plain;
    } else {
      cell = has_tail || has_doubled_quote ? join(quoted, plain) : quoted;
    }
    return true;
  }

  std::string_view join(std::string_view quoted, std::string_view plain) {
    joined_.reserve(text().size());  // So that the record's earlier cells stay in place.
    const std::size_t start = joined_.size();
    for (std::size_t place = 0; place < quoted.size(); place += quoted[place] == '"' ? 2 : 1)
      joined_ += quoted[place];
    return std::string_view(joined_ += plain).substr(start);
  }

  Marks marks_;
  bool drops_empty_cells_;
  /// The cells that are not in the text as they stand.
  std::string joined_;
};

}  // namespace

RecordFormat csv_format(char separator) {
  return [=](std::string_view text, bool is_all) {
    return std::make_unique<CsvReader>(text, is_all, separator);
  };
}

}  // namespace wiremill
