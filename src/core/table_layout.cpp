#include "core/table_layout.hpp"

#include <array>
#include <utility>

#include "core/types.hpp"

namespace wiremill {
namespace {

constexpr std::size_t zeros_bytes = huge_page_bytes;

/// Not const, so that it takes no room in the library, and never written, so that it takes no memory.
const std::byte* zeros() {
  alignas(64) static std::array<std::byte, zeros_bytes> untouched;
  return untouched.data();
}

}  // namespace

TableLayout::TableLayout(std::shared_ptr<const Schema> schema, std::size_t rows,
                         const std::vector<bool>& all_zero)
    : schema_(std::move(schema)), places_(schema_->size()) {
  const auto reserve = [&](std::size_t size) {
    // The odd number of cache lines keeps one row's cells from all landing in the same cache set.
    return std::exchange(bytes_, bytes_ + round_up(size, 128) + 64);
  };
  const std::size_t padded_rows = round_up(rows, 64);
  for (std::size_t column = 0; column < places_.size(); ++column) {
    const Field& field = (*schema_)[column];
    const std::size_t size = padded_rows * row_bytes(field);
    if (all_zero.empty() || !all_zero[column] || size > zeros_bytes) places_[column].values = reserve(size);
    if (field.nullable) places_[column].validity = reserve(padded_rows / 8);
  }
}

Table TableLayout::adopt(const Block& block, std::size_t first, std::size_t rows, Device device) const {
  std::vector<Column> columns(places_.size());
  for (std::size_t column = 0; column < places_.size(); ++column) {
    const Place& place = places_[column];
    columns[column].values =
        place.values ? block.get() + *place.values + first * row_bytes((*schema_)[column]) : zeros();
    if (place.validity)
      columns[column].validity = reinterpret_cast<const u8*>(block.get() + *place.validity + first / 8);
  }
  return {schema_, rows, std::move(columns), block, device};
}

}  // namespace wiremill
