#include "flow/cpu/rows.hpp"

#include <array>

#include "core/memory.hpp"
#include "core/prefetch.hpp"

namespace wiremill::flow::cpu {
namespace {

constexpr std::size_t word_rows = 64;

/// Writes the rows that share one word of each validity bitmap.
void write_word(std::span<const FinishedRow> rows, std::size_t first, const ColumnPlaces& places,
                std::byte* block) {
  constexpr std::size_t lead = 2;
  std::array<u64, column_count> words{};
  for (std::size_t row = first; row < smaller(rows.size(), first + word_rows); ++row) {
    if (row + lead < rows.size()) prefetch(*rows[row + lead].flow);
    const auto set_bit = [&words, bit = row - first](u32 column, bool defined) {
      words[column] |= static_cast<u64>(defined) << bit;
    };
    RowWriter<decltype(set_bit)> writer{.places = places, .block = block, .row = row, .validity = set_bit};
    visit_columns(*rows[row].flow, writer);
  }
  for (std::size_t column = 0; column < column_count; ++column) {
    if (places.validity[column] == ColumnPlaces::absent) continue;
    reinterpret_cast<u64*>(block + places.validity[column])[first / word_rows] = words[column];
  }
}

}  // namespace

void write_rows(ThreadPool& pool, std::span<const FinishedRow> rows, const ColumnPlaces& places,
                std::span<std::byte> block) {
  constexpr std::size_t piece_rows = 1024;
  if (rows.size() > piece_rows) populate(pool, block.data(), block.size());
  pool.for_each(divide_up(rows.size(), piece_rows), [&](std::size_t piece, unsigned) {
    const std::size_t end = smaller(rows.size(), (piece + 1) * piece_rows);
    for (std::size_t first = piece * piece_rows; first < end; first += word_rows) {
      write_word(rows, first, places, block.data());
    }
  });
}

}  // namespace wiremill::flow::cpu
