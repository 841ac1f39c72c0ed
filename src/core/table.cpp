#include "wiremill/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "wiremill/error.hpp"

namespace wiremill {

std::size_t width_of(Type type) {
  switch (type) {
    case Type::label: return 1;
    case Type::int16: return 2;
    case Type::int32: return 4;
    case Type::address: return sizeof(AddressBytes);
    case Type::int64:
    case Type::float64:
    case Type::timestamp: break;
  }
  return 8;
}

Table::Table(std::shared_ptr<const Schema> schema, std::size_t rows, std::vector<Column> columns,
             std::shared_ptr<const void> storage)
    : schema_(std::move(schema)), rows_(rows), columns_(std::move(columns)), storage_(std::move(storage)) {
  if (columns_.size() != schema_->size()) {
    throw UsageError(fmt::format("{} columns for a schema of {}", columns_.size(), schema_->size()));
  }
}

std::size_t Table::index_of(std::string_view name) const {
  const auto found = std::ranges::find(*schema_, name, &Field::name);
  if (found == schema_->end()) throw UsageError(fmt::format("no column is named '{}'", name));
  return found - schema_->begin();
}

const void* Table::checked_values(std::string_view name, std::size_t width) const {
  const std::size_t index = index_of(name);
  const std::size_t actual = width_of(schema()[index].type);
  if (actual != width) {
    throw UsageError(fmt::format("column '{}' has values of {} bytes, not {}", name, actual, width));
  }
  return columns_[index].values;
}

std::string Table::text(std::size_t column, std::size_t row) const {
  if (!columns_[column].has_value(row)) return {};
  const Field& field = schema()[column];
  std::string text(max_text_bytes(field), '\0');
  text.resize(write_value(text.data(), field, columns_[column], row) - text.data());
  return text;
}

}  // namespace wiremill
