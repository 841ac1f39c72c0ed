#include "io/column_types.hpp"

#include <arrow/array/array_base.h>
#include <arrow/c/bridge.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>

#include <array>
#include <span>

#include "io/arrow_bridge.hpp"
#include "wiremill/arrow.hpp"

namespace wiremill::io {
namespace {

using Array = std::shared_ptr<arrow::Array>;

/// Without the dictionary or the extension around it.
std::shared_ptr<arrow::DataType> plain_type(std::shared_ptr<arrow::DataType> type) {
  if (type->id() == arrow::Type::EXTENSION)
    type = static_cast<const arrow::ExtensionType&>(*type).storage_type();
  if (type->id() == arrow::Type::DICTIONARY)
    type = static_cast<const arrow::DictionaryType&>(*type).value_type();
  return type;
}

Array seconds_of(const arrow::Array& durations) {
  constexpr std::array<double, 4> per_second{1, 1e3, 1e6, 1e9};
  const double divisor = per_second.at(static_cast<const arrow::DurationType&>(*durations.type()).unit());
  const Array seconds = check(arrow::compute::Cast(*check(durations.View(arrow::int64())), arrow::float64(),
                                                   arrow::compute::CastOptions::Unsafe()));
  for (double& value : std::span(seconds->data()->GetMutableValues<double>(1), seconds->length()))
    value /= divisor;
  return seconds;
}

Array converted(const arrow::Array& stored, const std::shared_ptr<arrow::DataType>& type) {
  const Array plain = check(arrow::compute::Cast(stored, plain_type(stored.type())));
  if (plain->type_id() == arrow::Type::DURATION && type->id() == arrow::Type::DOUBLE)
    return seconds_of(*plain);
  return check(arrow::compute::Cast(*plain, type));
}

}  // namespace

std::shared_ptr<arrow::DataType> readable_type(std::shared_ptr<arrow::DataType> type,
                                               OtherTypes other_types) {
  type = plain_type(type);
  const arrow::Type::type id = type->id();
  if (arrow::is_integer(id) || id == arrow::Type::FLOAT || id == arrow::Type::DOUBLE) return type;
  if (id == arrow::Type::TIMESTAMP)
    return arrow::timestamp(arrow::TimeUnit::NANO,
                            static_cast<const arrow::TimestampType&>(*type).timezone());
  if (other_types == OtherTypes::converted) {
    if (id == arrow::Type::BOOL) return arrow::uint8();
    if (id == arrow::Type::HALF_FLOAT) return arrow::float32();
    if (arrow::is_decimal(id) || id == arrow::Type::DURATION) return arrow::float64();
    if (arrow::is_date(id)) return arrow::timestamp(arrow::TimeUnit::NANO, "UTC");
  }
  return arrow::is_nested(id) || !arrow::compute::CanCast(*type, *arrow::utf8()) ? nullptr : arrow::utf8();
}

Table to_table(const arrow::RecordBatch& batch, OtherTypes other_types) {
  check(batch.ValidateFull());
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (int index = 0; index < batch.num_columns(); ++index) {
    const auto type = readable_type(batch.column(index)->type(), other_types);
    fields.push_back(arrow::field(batch.column_name(index), type));
    columns.push_back(converted(*batch.column(index), type));
  }
  ArrowArray array{};
  ArrowSchema schema{};
  check(arrow::ExportRecordBatch(*arrow::RecordBatch::Make(arrow::schema(fields), batch.num_rows(), columns),
                                 &array, &schema));
  const std::unique_ptr<ArrowSchema, void (*)(ArrowSchema*)> owner(&schema, schema.release);
  return import_table(schema, &array);
}

}  // namespace wiremill::io
