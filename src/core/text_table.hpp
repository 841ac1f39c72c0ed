#pragma once

#include <atomic>
#include <deque>
#include <string>
#include <vector>

#include "core/json_lines.hpp"
#include "core/text_feed.hpp"
#include "core/text_piece.hpp"
#include "wiremill/text_table.hpp"

namespace wiremill {

/// The name of the only column of a table without a header.
inline constexpr const char* unnamed_column = "value";

struct TextOptions {
  bool has_decimal_comma = false;
  /// For JSON Lines: keys that hold lists or objects are left out unless they are known, and matter only if
  /// read.
  bool skips_structures = false;
  /// For JSON Lines: a key that the first lines lack is no error.
  bool skips_late_keys = false;
};

/// What open_text_table reads. All threads parse pieces from where a record seems to start; since a quoted
/// cell may hold line ends, a piece counts only if the one before it ends just there.
class TextTable final : public TableSource {
 public:
  /// A blank text has no columns. `stopped` is as for TextFeed. Throws IoError, FormatError or Cancelled.
  TextTable(const Context& context, OpenedFile file, const KnownName& is_known,
            const std::atomic<bool>* stopped = nullptr, const TextOptions& options = {});

  [[nodiscard]] const Schema& schema() const override { return *recipe_.schema; }
  void narrow(std::span<const std::size_t> columns) override;
  std::optional<Table> next() override;
  [[nodiscard]] u64 row_number(std::size_t row) const override {
    return first_record_ + record_of_row_[row] + 1;
  }

  /// Bytes before decompression.
  [[nodiscard]] u64 stored_position() const { return feed_.stored_position(); }

  [[noreturn]] void refuse_without_header() const;

 private:
  // These return no names if the text so far has none.
  std::vector<std::string> read_header(const KnownName& is_known);
  std::vector<std::string> read_csv_header(const KnownName& is_known);

  void leave_out_structures(const KnownName& is_known);
  void set_json_format();

  void parse_ahead();
  TextPiece next_piece();
  [[noreturn]] void refuse(u64 records_before, std::string_view reason) const;

  Context context_;
  TextOptions options_;
  TextFeed feed_;
  /// Empty for CSV.
  std::vector<JsonKey> json_keys_;
  RowRecipe recipe_;
  std::vector<PieceParser> parsers_;
  std::deque<TextPiece> ahead_;
  /// Where in the feed's text the next record starts, and how many came before it.
  std::size_t at_ = 0;
  u64 records_ = 0;
  bool is_parsed_ahead_ = false;
  bool needs_more_ = false;
  std::string failure_;
  // Of the latest batch.
  u64 first_record_ = 0;
  std::vector<u32> record_of_row_;
};

}  // namespace wiremill
