#include "wiremill/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "core/text.hpp"
#include "core/types.hpp"
#include "wiremill/error.hpp"

namespace wiremill {

std::string_view name_of(Type type) { return traits_of(type).name; }

std::size_t width_of(Type type) { return traits_of(type).width; }

std::size_t index_of(const Schema& schema, std::string_view name) {
  constexpr std::size_t most_suggestions = 3;
  if (const auto found = std::ranges::find(schema, name, &Field::name); found != schema.end())
    return found - schema.begin();
  std::multimap<std::size_t, std::string_view> near;
  for (const Field& field : schema) {
    const std::size_t distance = edit_distance(lower_case(name), lower_case(field.name));
    if (3 * distance <= name.size() + 2) near.emplace(distance, field.name);
  }
  std::string message = fmt::format("no column is named '{}'", name);
  for (std::size_t count = 0; const auto& [distance, other] : near) {
    if (count < most_suggestions)
      message += fmt::format("{}'{}'", count++ == 0 ? "; the nearest: " : ", ", other);
  }
  throw UsageError(message);
}

Table::Table(std::shared_ptr<const Schema> schema, std::size_t rows, std::vector<Column> columns,
             std::shared_ptr<const void> storage, Device device)
    : schema_(std::move(schema)),
      rows_(rows),
      columns_(std::move(columns)),
      storage_(std::move(storage)),
      device_(device) {
  if (columns_.size() != schema_->size()) {
    throw UsageError(fmt::format("{} columns for a schema of {}", columns_.size(), schema_->size()));
  }
}

std::span<const std::byte> Table::checked_values(std::string_view name, std::size_t width) const {
  const std::size_t index = index_of(name);
  const Field& field = schema()[index];
  if (field.type == Type::text || width_of(field.type) != width) {
    throw UsageError(fmt::format("column '{}' is {}, not of {} bytes", name, name_of(field.type), width));
  }
  return {static_cast<const std::byte*>(columns_[index].values), rows_ * row_bytes(field)};
}

std::string Table::text(std::size_t column, std::size_t row) const {
  require_on_host(*this);
  if (!columns_[column].has_value(row)) return {};
  const Field& field = schema()[column];
  if (field.type == Type::text) return std::string(columns_[column].text_at(row));
  return text_of_value(field, columns_[column], row);
}

}  // namespace wiremill
