#include "core/text_column.hpp"

#include <cstring>
#include <string>
#include <utility>

#include "core/text.hpp"
#include "wiremill/error.hpp"

namespace wiremill {
namespace {

constexpr std::size_t piece_rows = 2048;

/// Some rows of one column.
struct Piece {
  std::string text;
  std::size_t start = 0;
};

i32* ends_of(const TextColumn& column) { return reinterpret_cast<i32*>(column.offsets.get()) + 1; }

/// Sets the validity of a piece's rows, while their ends still count from its start.
void mark_texts(const TextColumn& column, std::size_t begin, std::size_t end) {
  auto* bits = reinterpret_cast<u8*>(column.validity.get());
  std::memset(bits + begin / 8, 0, divide_up(end - begin, 8));
  i32 start = 0;
  for (std::size_t row = begin; row < end; ++row) {
    if (std::exchange(start, ends_of(column)[row]) != ends_of(column)[row]) bits[row / 8] |= 1U << row % 8;
  }
}

}  // namespace

Speller speller_of(const Field& field, const Column& column) {
  return {.max_bytes = max_text_bytes(field),
          .write =
              [&](char* out, std::size_t row) {
                return column.has_value(row) ? write_value(out, field, column, row) : out;
              },
          .empty_is_null = field.nullable};
}

std::vector<TextColumn> spell_columns(Resources& resources, std::size_t rows,
                                      std::span<const Speller> spellers) {
  std::vector<TextColumn> columns(spellers.size());
  for (std::size_t index = 0; TextColumn& column : columns) {
    if (spellers[index++].empty_is_null) column.validity = resources.memory->allocate(divide_up(rows, 8));
    column.offsets = resources.memory->allocate((rows + 1) * sizeof(i32));
    ends_of(column)[-1] = 0;
  }
  std::vector<std::vector<Piece>> pieces(divide_up(rows, piece_rows), std::vector<Piece>(columns.size()));
  const auto end_of = [rows](std::size_t piece) { return smaller(rows, (piece + 1) * piece_rows); };

  std::vector<std::string> scratches(resources.pool.worker_slots());
  resources.pool.for_each(pieces.size(), [&](std::size_t piece, unsigned worker) {
    std::string& scratch = scratches[worker];
    for (std::size_t index = 0; index < columns.size(); ++index) {
      const Speller& speller = spellers[index];
      std::size_t size = 0;
      for (std::size_t row = piece * piece_rows; row < end_of(piece); ++row) {
        if (scratch.size() < size + speller.max_bytes) scratch.resize(2 * (size + speller.max_bytes));
        size = speller.write(scratch.data() + size, row) - scratch.data();
        ends_of(columns[index])[row] = static_cast<i32>(size);
      }
      pieces[piece][index].text.assign(scratch, 0, size);
      if (speller.empty_is_null) mark_texts(columns[index], piece * piece_rows, end_of(piece));
    }
  });

  for (std::size_t index = 0; index < columns.size(); ++index) {
    std::size_t size = 0;
    for (std::vector<Piece>& piece : pieces) {
      piece[index].start = size;
      size += piece[index].text.size();
    }
    if (size > std::numeric_limits<i32>::max()) throw UsageError("a column has too much text for one batch");
    columns[index].characters = resources.memory->allocate(size);
  }
  resources.pool.for_each(pieces.size(), [&](std::size_t piece, unsigned) {
    for (std::size_t index = 0; index < columns.size(); ++index) {
      const auto& [text, start] = pieces[piece][index];
      std::memcpy(columns[index].characters.get() + start, text.data(), text.size());
      i32* ends = ends_of(columns[index]);
      for (std::size_t row = piece * piece_rows; row < end_of(piece); ++row)
        ends[row] += static_cast<i32>(start);
    }
  });
  return columns;
}

}  // namespace wiremill
