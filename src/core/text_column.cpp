#include "core/text_column.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/text.hpp"
#include "wiremill/error.hpp"

namespace wiremill {
namespace {

constexpr std::size_t piece_rows = 2048;

/// Some rows of one column, as they were first written: where each ends, then their characters.
struct Piece {
  const i32* ends = nullptr;
  std::size_t rows = 0;
  std::size_t start = 0;  ///< In the finished column.

  [[nodiscard]] const std::byte* characters() const {
    return reinterpret_cast<const std::byte*>(ends + rows);
  }
  [[nodiscard]] std::size_t size() const { return ends[rows - 1]; }
};

/// One thread's room for pieces. It comes from the pool, because fresh pages would cost more than the text.
class alignas(64) Draft {
 public:
  Piece write(MemoryPool& memory, const Speller& speller, std::size_t first, std::size_t rows,
              std::size_t block_bytes) {
    std::size_t size = rows * sizeof(i32);
    for (std::size_t row = 0; row < rows; ++row) {
      if (room_.size() < size + speller.max_bytes)
        move_to_new_block(memory, row == 0 ? 0 : size, larger(block_bytes, 2 * (size + speller.max_bytes)));
      char* const start = reinterpret_cast<char*>(room_.data());
      size = speller.write(start + size, first + row) - start;
      reinterpret_cast<i32*>(start)[row] = static_cast<i32>(size - rows * sizeof(i32));
    }
    const Piece piece{.ends = reinterpret_cast<const i32*>(room_.data()), .rows = rows};
    room_ = room_.subspan(smaller(round_up(size, sizeof(i32)), room_.size()));
    return piece;
  }

 private:
  void move_to_new_block(MemoryPool& memory, std::size_t kept, std::size_t bytes) {
    std::byte* block = blocks_.emplace_back(memory.allocate(bytes)).get();
    std::copy_n(room_.data(), kept, block);
    room_ = {block, bytes};
  }

  std::vector<Block> blocks_;
  std::span<std::byte> room_;
};

/// Where a column's buffers lie in the block that all share.
struct Places {
  std::size_t offsets;
  std::size_t validity;
  std::size_t characters;
};

void copy_piece(const Piece& piece, std::size_t first, bool with_validity, const Places& places,
                std::byte* block) {
  std::memcpy(block + places.characters + piece.start, piece.characters(), piece.size());
  i32* offsets = reinterpret_cast<i32*>(block + places.offsets) + first;
  for (std::size_t row = 0; row < piece.rows; ++row)
    offsets[row + 1] = piece.ends[row] + static_cast<i32>(piece.start);
  if (!with_validity) return;
  auto* bits = reinterpret_cast<u8*>(block + places.validity + first / 8);
  std::memset(bits, 0, divide_up(piece.rows, 8));
  i32 start = 0;
  for (std::size_t row = 0; row < piece.rows; ++row)
    bits[row / 8] |= (std::exchange(start, piece.ends[row]) != piece.ends[row] ? 1U : 0U) << row % 8;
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

TextColumns spell_columns(Resources& resources, std::size_t rows, std::span<const Speller> spellers) {
  if (spellers.empty()) return {};
  ThreadPool& pool = resources.pool;
  std::vector<std::vector<Piece>> pieces(divide_up(rows, piece_rows), std::vector<Piece>(spellers.size()));
  std::vector<Draft> drafts(pool.worker_slots());
  pool.for_each(pieces.size(), [&](std::size_t piece, unsigned worker) {
    const std::size_t first = piece * piece_rows;
    for (std::size_t index = 0; index < spellers.size(); ++index) {
      pieces[piece][index] =
          drafts[worker].write(*resources.memory, spellers[index], first, smaller(piece_rows, rows - first),
                               pieces.size() > 1 ? huge_page_bytes : 0);
    }
  });

  std::size_t bytes = 0;
  const auto reserve = [&](std::size_t size) { return std::exchange(bytes, bytes + round_up(size, 64)); };
  std::vector<Places> places;
  for (std::size_t index = 0; index < spellers.size(); ++index) {
    std::size_t size = 0;
    for (std::vector<Piece>& piece : pieces)
      piece[index].start = std::exchange(size, size + piece[index].size());
    if (size > std::numeric_limits<i32>::max()) throw UsageError("a column has too much text for one batch");
    places.push_back({.offsets = reserve((rows + 1) * sizeof(i32)),
                      .validity = reserve(divide_up(rows, 8)),
                      .characters = reserve(size)});
  }
  TextColumns made{.storage = resources.memory->allocate(
                       bytes < huge_page_bytes / 4 ? bytes : larger(bytes, huge_page_bytes))};
  std::byte* const block = made.storage.get();
  populate(pool, block, bytes);
  pool.for_each(pieces.size(), [&](std::size_t piece, unsigned) {
    for (std::size_t index = 0; index < spellers.size(); ++index)
      copy_piece(pieces[piece][index], piece * piece_rows, spellers[index].empty_is_null, places[index],
                 block);
  });
  for (std::size_t index = 0; index < spellers.size(); ++index) {
    auto* offsets = reinterpret_cast<i32*>(block + places[index].offsets);
    offsets[0] = 0;
    made.columns.push_back({.values = block + places[index].characters,
                            .validity = spellers[index].empty_is_null
                                            ? reinterpret_cast<const u8*>(block + places[index].validity)
                                            : nullptr,
                            .offsets = offsets});
  }
  return made;
}

}  // namespace wiremill
