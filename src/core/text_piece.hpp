// Turning a stretch of records into columns.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/record_reader.hpp"
#include "wiremill/table.hpp"

namespace wiremill {

/// How a table's records are read, and what is kept of them.
struct RowRecipe {
  RecordFormat format;
  /// How many cells the header has.
  std::size_t width = 0;
  /// The cell that each field of the schema takes.
  std::vector<std::size_t> cells;
  std::shared_ptr<const Schema> schema = std::make_shared<Schema>();
};

struct TextPiece {
  std::size_t start = 0;
  /// Where the first record that was not taken starts.
  std::size_t end = 0;
  /// How many were taken, with the empty ones.
  u32 records = 0;
  /// Absent if all were empty.
  std::optional<Table> table;
  /// Which record each row was.
  std::vector<u32> record_of_row;
  /// Whether the record at `end` is not all there.
  bool needs_more = false;
  /// If that record is invalid, why.
  std::string failure;
};

/// One thread's buffers.
class alignas(64) PieceParser {
 public:
  /// Takes the records that start from `start` and before `until`, or fewer if their table would be huge.
  TextPiece parse(const RowRecipe& recipe, std::string_view text, bool is_all, std::size_t start,
                  std::size_t until);

 private:
  struct Buffers {
    /// As long as it has ever had to be. The last offset says how much is in use.
    std::vector<char> characters;
    std::vector<i32> offsets;
  };

  void append_row(const RowRecipe& recipe, std::span<const std::string_view> cells);
  [[nodiscard]] Table pack(const RowRecipe& recipe, std::size_t rows) const;

  std::vector<Buffers> buffers_;
};

}  // namespace wiremill
