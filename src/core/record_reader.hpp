// Records of text, whatever their format.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/portable.hpp"
#include "core/text.hpp"

namespace wiremill {

inline constexpr std::size_t max_text_record_bytes = std::size_t{1} << 20;

/// As trimmed(), without the call for a cell whose ends are visible ASCII.
inline std::string_view trimmed_quickly(std::string_view cell) {
  const auto is_visible = [](char c) { return static_cast<i8>(c) > ' '; };
  return cell.empty() || (is_visible(cell.front()) && is_visible(cell.back())) ? cell : trimmed(cell);
}

/// Splits a text into records of cells, from its start.
class RecordReader {
 public:
  /// Unless `is_all`, more text may follow.
  RecordReader(std::string_view text, bool is_all) : text_(text), is_all_(is_all) {}
  virtual ~RecordReader() = default;

  /// Moves to the next record, if it is all there. Throws FormatError, with a reason that is to follow its
  /// row.
  bool read();

  /// As read(), but with no checks: a record that is never closed counts as not there.
  bool skim();

  /// Not trimmed, and valid until the next record is read.
  [[nodiscard]] std::span<const std::string_view> cells() const { return cells_; }

  /// How many cells there are without the blank ones at the end.
  [[nodiscard]] std::size_t width() const {
    std::size_t count = cells_.size();
    while (count != 0 && trimmed_quickly(cells_[count - 1]).empty()) --count;
    return count;
  }

  /// Where the next record starts.
  [[nodiscard]] std::size_t position() const { return position_; }

 protected:
  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] bool is_all() const { return is_all_; }

 private:
  /// Appends the cells of the record at position(), and returns its end if it has one. It is not called again
  /// after it has returned nothing.
  virtual std::optional<std::size_t> split(std::vector<std::string_view>& cells) = 0;

  void require_utf8(std::size_t start, std::size_t end);

  std::string_view text_;
  bool is_all_;
  std::size_t position_ = 0;
  /// Records that end no later than this are known to be ASCII.
  std::size_t ascii_end_ = 0;
  std::vector<std::string_view> cells_;
};

/// Makes a reader for one format. Safe on any thread.
using RecordFormat = std::function<std::unique_ptr<RecordReader>(std::string_view text, bool is_all)>;

}  // namespace wiremill
