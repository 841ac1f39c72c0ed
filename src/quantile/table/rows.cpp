#include "quantile/table/rows.hpp"

#include <cstring>

#include "core/text.hpp"

namespace wiremill::quantile {
namespace {

enum OwnField : u8 { name, fraction, answer, finite, bound, nulls, nans, infinities, own_fields };

}  // namespace

std::shared_ptr<const Schema> RowLayout::make_schema() const {
  Schema schema;
  if (windows)
    schema = {{.name = "window_start", .type = time_type}, {.name = "window_end", .type = time_type}};
  const std::size_t first_key = schema.size();
  schema.insert(schema.end(), {{.name = "column", .type = Type::text},
                               {.name = "quantile", .type = Type::float64},
                               {.name = "value", .type = value_type, .nullable = true},
                               {.name = "count", .type = Type::int64},
                               {.name = "relative_error", .type = Type::float64},
                               {.name = "nulls", .type = Type::int64},
                               {.name = "nans", .type = Type::int64},
                               {.name = "infinities", .type = Type::int64}});
  for (auto place = static_cast<std::ptrdiff_t>(first_key); Field key : keys) {
    while (std::ranges::count(schema, key.name, &Field::name) != 0) key.name = "by_" + key.name;
    schema.insert(schema.begin() + place++, key);
  }
  return std::make_shared<const Schema>(std::move(schema));
}

RowWriter::RowWriter(const RowLayout& layout, std::shared_ptr<const Schema> schema, std::size_t groups)
    : layout_(layout),
      schema_(std::move(schema)),
      rows_(groups * layout.columns.size() * layout.quantiles.size()),
      first_own_(schema_->size() - own_fields),
      buffers_(std::make_shared<std::vector<Buffers>>(schema_->size())) {
  for (std::size_t index = 0; const Field& field : *schema_) {
    Buffers& buffers = (*buffers_)[index++];
    if (field.nullable) buffers.validity.assign(divide_up(rows_, 8), 0xff);
    if (field.type == Type::text) {
      buffers.offsets.reserve(rows_ + 1);
    } else {
      buffers.values.resize(
          larger<std::size_t>(rows_ * width_of(field.type), 64));  // On the heap, and so aligned.
    }
  }
  auto* out = reinterpret_cast<double*>((*buffers_)[first_own_ + fraction].values.data());
  for (std::size_t repeat = 0; repeat < groups * layout.columns.size(); ++repeat)
    out = std::ranges::transform(layout.quantiles, out, &Quantile::value).out;
}

inline void RowWriter::put(std::size_t field, std::optional<std::string_view> bytes, std::size_t times) {
  Buffers& buffers = (*buffers_)[field];
  const bool is_text = (*schema_)[field].type == Type::text;
  const std::size_t first = std::exchange(buffers.rows, buffers.rows + times);
  for (std::size_t row = first; row < first + times; ++row) {
    if (!bytes) buffers.validity[row / 8] &= ~(1U << row % 8);
    if (is_text) {
      if (buffers.values.append(bytes.value_or("")).size() > INT32_MAX)
        throw UsageError("the keys are too long");
      buffers.offsets.push_back(static_cast<i32>(buffers.values.size()));
    } else if (bytes) {
      std::memcpy(&buffers.values[row * bytes->size()], bytes->data(), bytes->size());
    }
  }
}

void RowWriter::start_group(KeyWords key) {
  const std::size_t times = layout_.columns.size() * layout_.quantiles.size();
  std::size_t field = 0;
  if (layout_.windows) {
    put_value(field++, layout_.windows->start_of(pane_of_key(key)), times);
    put_value(field++, layout_.windows->end_of(pane_of_key(key)), times);
    key = key.subspan(1);
  }
  for (const Field& given : layout_.keys)
    put(field++, take_key_cell(key, given, cell_) ? std::optional<std::string_view>(cell_) : std::nullopt,
        times);
}

void RowWriter::start_column(std::size_t column, Type type, const ValueCounts& counts) {
  const std::size_t times = layout_.quantiles.size();
  type_ = type == Type::float32 ? Type::float64 : type;
  put(first_own_ + name, layout_.columns[column], times);
  put_value(first_own_ + finite, counts.finite, times);
  put_value(first_own_ + nulls, counts.nulls, times);
  put_value(first_own_ + nans, counts.nans, times);
  put_value(first_own_ + infinities, counts.infinities, times);
}

void RowWriter::add(const Number& value, double relative_error) {
  put_value(first_own_ + bound, relative_error);
  const auto put_number = [&]<class T>(T number) {
    if constexpr (std::is_same_v<T, std::monostate>) {
      put(first_own_ + answer, std::nullopt, 1);
    } else if (layout_.value_type == Type::text) {
      put(first_own_ + answer, text_of_value({.type = type_}, {.values = &number}, 0), 1);
    } else if (layout_.value_type == Type::float64) {
      put_value(first_own_ + answer, static_cast<double>(number));
    } else {
      put_value(first_own_ + answer, number);
    }
  };
  std::visit(put_number, value);
}

Table RowWriter::finish() {
  std::vector<Column> columns;
  for (const Buffers& buffers : *buffers_) {
    columns.push_back({.values = buffers.values.data(),
                       .validity = buffers.validity.empty() ? nullptr : buffers.validity.data(),
                       .offsets = buffers.offsets.size() > 1 ? buffers.offsets.data() : nullptr});
  }
  return {schema_, rows_, std::move(columns), buffers_};
}

}  // namespace wiremill::quantile
