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

[[noreturn]] void refuse_lists(const Field& field) {
  throw UsageError(fmt::format("the lists in column '{}' must hold numbers, and no null", field.name));
}

[[noreturn]] void refuse_table() {
  throw UsageError("a table must be an Arrow struct array without null rows");
}

Field field_of(const ArrowSchema& schema) {
  Field field{.name = schema.name != nullptr ? schema.name : ""};
  if (!std::string_view(schema.format).starts_with(list_prefix)) {
    field.type = type_of(schema, field.name);
    field.nullable = (schema.flags & ARROW_FLAG_NULLABLE) != 0;
    return field;
  }
  field.type = type_of(*schema.children[0], field.name);
  field.list_size = std::stoul(schema.format + list_prefix.size());
  if (!is_number(field.type) || field.list_size == 0) refuse_lists(field);
  return field;
}

Schema fields_of(const ArrowSchema& schema) {
  if (std::string_view(schema.format) != "+s") refuse_table();
  Schema fields;
  for (const ArrowSchema* child : std::span(schema.children, schema.n_children))
    fields.push_back(field_of(*child));
  return fields;
}

/// Arrow's structures may be moved, and are released through a callback of their own.
template <class Structure>
std::shared_ptr<Structure> taken_over(Structure* structure) {
  return {new Structure(std::exchange(*structure, {})), [](Structure* taken) {
            if (taken->release != nullptr) taken->release(taken);
            delete taken;
          }};
}

Table table_of(Schema fields, const std::shared_ptr<ArrowArray>& rows) {
  if (may_have_nulls(*rows)) refuse_table();
  std::vector<Column> columns;
  for (Field& field : fields) {
    const ArrowArray& array = *rows->children[columns.size()];
    if (field.list_size == 0) {
      field.nullable = field.nullable || may_have_nulls(array);
      columns.push_back(column_of(array, field.type, rows->offset));
    } else {
      const ArrowArray& items = *array.children[0];
      if (may_have_nulls(array) || may_have_nulls(items)) refuse_lists(field);
      columns.push_back(column_of(items, field.type, (array.offset + rows->offset) * field.list_size));
    }
  }
  return {std::make_shared<Schema>(std::move(fields)), static_cast<std::size_t>(rows->length),
          std::move(columns), rows};
}

class ImportedStream final : public TableSource {
 public:
  explicit ImportedStream(ArrowArrayStream* stream) : stream_(taken_over(stream)) {
    if (stream_->release == nullptr) throw UsageError("the Arrow stream has been taken already");
    ArrowSchema described{};
    check(stream_->get_schema(stream_.get(), &described));
    schema_ = fields_of(*taken_over(&described));
  }

  [[nodiscard]] const Schema& schema() const override { return schema_; }
  [[nodiscard]] u64 row_number(std::size_t row) const override { return rows_before_ + row + 1; }

  std::optional<Table> next() override {
    while (!ended_) {
      ArrowArray array{};
      check(stream_->get_next(stream_.get(), &array));
      const auto rows = taken_over(&array);
      ended_ = rows->release == nullptr;
      if (ended_ || rows->length == 0) continue;
      rows_before_ += std::exchange(latest_rows_, rows->length);
      return table_of(schema_, rows);
    }
    return std::nullopt;
  }

 private:
  void check(int status) const {
    if (status == 0) return;
    const char* message = stream_->get_last_error(stream_.get());
    throw Error(message != nullptr ? message : std::generic_category().message(status));
  }

  std::shared_ptr<ArrowArrayStream> stream_;
  Schema schema_;
  u64 rows_before_ = 0;
  u64 latest_rows_ = 0;
  bool ended_ = false;
};

}  // namespace

Table import_table(const ArrowSchema& schema, ArrowArray* array) {
  const auto rows = taken_over(array);
  return table_of(fields_of(schema), rows);
}

std::unique_ptr<TableSource> import_stream(ArrowArrayStream* stream) {
  return std::make_unique<ImportedStream>(stream);
}

}  // namespace wiremill
