#include "core/text_piece.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "wiremill/error.hpp"

namespace wiremill {

TextPiece PieceParser::parse(const RowRecipe& recipe, std::string_view text, bool is_all, std::size_t start,
                             std::size_t until) {
  // Short rows under a wide header take far more room as columns than as text.
  constexpr std::size_t max_cells = std::size_t{4} << 20;
  buffers_.resize(recipe.cells.size());
  for (Buffers& column : buffers_) column.offsets.assign(1, 0);
  const std::string_view reach = text.substr(start, until - start + max_text_record_bytes);
  const auto reader = recipe.format(reach, is_all && reach.end() == text.end());
  TextPiece piece{.start = start, .end = start};
  try {
    while (piece.end < until && piece.record_of_row.size() * buffers_.size() < max_cells) {
      piece.needs_more = !reader->read();
      if (piece.needs_more) break;
      const std::size_t width = reader->width();
      if (width > recipe.width)
        throw FormatError(fmt::format("it has {} cells, and the header {}", width, recipe.width));
      if (width != 0) {
        append_row(recipe, reader->cells());
        piece.record_of_row.push_back(piece.records);
      }
      ++piece.records;
      piece.end = start + reader->position();
    }
  } catch (const FormatError& error) {
    piece.failure = error.what();
  }
  if (!piece.record_of_row.empty()) piece.table = pack(recipe, piece.record_of_row.size());
  return piece;
}

void PieceParser::append_row(const RowRecipe& recipe, std::span<const std::string_view> cells) {
  for (Buffers* column = buffers_.data(); const std::size_t index : recipe.cells) {
    const std::string_view cell = index < cells.size() ? trimmed_quickly(cells[index]) : std::string_view();
    const std::size_t start = column->offsets.back();
    const std::size_t end = start + cell.size();
    if (end > column->characters.size()) column->characters.resize(2 * end);
    std::ranges::copy(cell, column->characters.data() + start);
    column++->offsets.push_back(static_cast<i32>(end));
  }
}

Table PieceParser::pack(const RowRecipe& recipe, std::size_t rows) const {
  const auto words_of = [](const Buffers& column) { return divide_up(column.offsets.back(), sizeof(i32)); };
  std::size_t words = 0;
  for (const Buffers& column : buffers_) words += column.offsets.size() + words_of(column);
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would clear its memory first.
  auto storage = std::make_unique_for_overwrite<i32[]>(words);
  std::vector<Column> packed;
  for (i32* at = storage.get(); const Buffers& column : buffers_) {
    i32* const characters = std::ranges::copy(column.offsets, at).out;
    std::copy_n(column.characters.data(), column.offsets.back(), reinterpret_cast<char*>(characters));
    packed.push_back({.values = characters, .offsets = at});
    at = characters + words_of(column);
  }
  return {recipe.schema, rows, std::move(packed), std::move(storage)};
}

}  // namespace wiremill
