#include "cluster/dataset.hpp"

#include <algorithm>

namespace wiremill::cluster {

Dataset::Dataset(const Matrix& matrix)
    : type(matrix.type), columns(static_cast<u32>(matrix.columns)), rows(matrix.rows), device(matrix.device) {
  blocks.reserve(divide_up(rows, block_rows));
  for (std::size_t first = 0; first < rows; first += block_rows)
    blocks.push_back({.data = static_cast<const std::byte*>(matrix.data) + first * row_bytes()});
}

const std::byte* Dataset::load(std::size_t block, std::vector<std::byte>& room) const {
  if (blocks[block].data != nullptr) return blocks[block].data;
  room.resize(rows_in(block) * row_bytes());
  copy_rows(block * block_rows, rows_in(block), room.data());
  return room.data();
}

void Dataset::copy_rows(std::size_t first, std::size_t count, std::byte* out) const {
  for (const std::size_t end = first + count; first < end;) {
    const RowBlock& block = blocks[first / block_rows];
    const std::size_t skipped = first % block_rows;
    const std::size_t taken = smaller(block_rows - skipped, end - first);
    if (block.data != nullptr) {
      std::copy_n(block.data + skipped * row_bytes(), taken * row_bytes(), out);
    } else {
      file->read(block.offset + skipped * row_bytes(), {out, taken * row_bytes()});
    }
    first += taken;
    out += taken * row_bytes();
  }
}

}  // namespace wiremill::cluster
