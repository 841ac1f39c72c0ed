#include <fmt/format.h>

#include <memory>
#include <string>
#include <utility>

#include "core/types.hpp"
#include "wiremill/arrow.hpp"

namespace wiremill {
namespace {

constexpr std::string_view list_prefix = "+w:";

Type type_of(const ArrowSchema& schema, const std::string& name) {
  const std::string_view format = schema.format;
  if (schema.dictionary == nullptr) {
    if (format == "u") return Type::text;
    if (format.starts_with("tsn:")) return format == "tsn:" ? Type::local_time : Type::timestamp;
    for (std::size_t index = 0; is_number(static_cast<Type>(index)); ++index) {
      if (format == type_traits[index].arrow_format) return static_cast<Type>(index);
    }
  }
  throw UsageError(
      fmt::format("column '{}' has a type that cannot be read (Arrow format '{}')", name, format));
}

bool may_have_nulls(const ArrowArray& array) { return array.null_count != 0 && array.buffers[0] != nullptr; }

/// `skipped` counts the values that the array's parents leave out.
Column column_of(const ArrowArray& array, Type type, i64 skipped) {
  const auto first = static_cast<std::size_t>(array.offset + skipped);
  Column column;
  if (may_have_nulls(array)) {
    column.validity = static_cast<const u8*>(array.buffers[0]) + first / 8;
    column.first_bit = first % 8;
  }
  if (type == Type::text) {
    column.offsets = static_cast<const i32*>(array.buffers[1]) + first;
    column.values = array.buffers[2];
  } else {
    column.values = static_cast<const std::byte*>(array.buffers[1]) + first * width_of(type);
  }
  return column;
}

std::pair<Field, Column> import_column(const ArrowSchema& schema, const ArrowArray& array, i64 skipped) {
  Field field{.name = schema.name != nullptr ? schema.name : ""};
  if (!std::string_view(schema.format).starts_with(list_prefix)) {
    field.type = type_of(schema, field.name);
    field.nullable = (schema.flags & ARROW_FLAG_NULLABLE) != 0 || may_have_nulls(array);
    return {field, column_of(array, field.type, skipped)};
  }
  field.type = type_of(*schema.children[0], field.name);
  field.list_size = std::stoul(schema.format + list_prefix.size());
  const ArrowArray& items = *array.children[0];
  if (!is_number(field.type) || field.list_size == 0 || may_have_nulls(array) || may_have_nulls(items))
    throw UsageError(fmt::format("the lists in column '{}' must hold numbers, and no null", field.name));
  return {field, column_of(items, field.type, (array.offset + skipped) * field.list_size)};
}

}  // namespace

Table import_table(const ArrowSchema& schema, ArrowArray* array) {
  const std::shared_ptr<ArrowArray> owner(new ArrowArray(std::exchange(*array, {})), [](ArrowArray* taken) {
    taken->release(taken);
    delete taken;
  });
  if (std::string_view(schema.format) != "+s" || may_have_nulls(*owner))
    throw UsageError("a table must be an Arrow struct array without null rows");
  auto fields = std::make_shared<Schema>();
  std::vector<Column> columns;
  for (i64 index = 0; index < schema.n_children; ++index) {
    auto [field, column] = import_column(*schema.children[index], *owner->children[index], owner->offset);
    fields->push_back(std::move(field));
    columns.push_back(column);
  }
  return {std::move(fields), static_cast<std::size_t>(owner->length), std::move(columns), owner};
}

}  // namespace wiremill
