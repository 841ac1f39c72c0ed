#include "core/table_layout.hpp"

#include <utility>

#include "core/portable.hpp"

namespace wiremill {

TableLayout::TableLayout(std::shared_ptr<const Schema> schema, std::size_t rows)
    : schema_(std::move(schema)), rows_(rows), places_(schema_->size()) {
  const auto reserve = [&](std::size_t size) {
    // The odd number of cache lines keeps one row's cells from all landing in the same cache set.
    return std::exchange(bytes_, bytes_ + round_up(size, 128) + 64);
  };
  const std::size_t padded_rows = round_up(rows, 64);
  for (std::size_t column = 0; column < places_.size(); ++column) {
    const Field& field = (*schema_)[column];
    places_[column].values = reserve(padded_rows * width_of(field.type));
    if (field.nullable) places_[column].validity = reserve(padded_rows / 8);
  }
}

Table TableLayout::adopt(const Block& block) const {
  std::vector<Column> columns(places_.size());
  for (std::size_t column = 0; column < places_.size(); ++column) {
    columns[column].values = block.get() + places_[column].values;
    if ((*schema_)[column].nullable) {
      columns[column].validity = reinterpret_cast<const u8*>(block.get() + places_[column].validity);
    }
  }
  return {schema_, rows_, std::move(columns), block};
}

}  // namespace wiremill
