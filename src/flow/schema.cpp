#include "flow/schema.hpp"

#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

namespace wiremill::flow {
namespace {

Type type_of(i16 /*value*/) { return Type::int16; }
Type type_of(i32 /*value*/) { return Type::int32; }
Type type_of(i64 /*value*/) { return Type::int64; }
Type type_of(double /*value*/) { return Type::float64; }
Type type_of(Timestamp /*value*/) { return Type::timestamp; }
Type type_of(packet::Address /*value*/) { return Type::address; }
Type type_of(EndLabel /*value*/) { return Type::label; }

struct FieldCollector {
  Schema fields;

  template <class T>
  void operator()(const Name& name, T value) {
    fields.push_back({.name = std::string(name.scope) + name.stem + name.suffix, .type = type_of(value)});
    if (std::is_same_v<T, EndLabel>)
      fields.back().labels.assign(end_reason_names.begin(), end_reason_names.end());
  }

  template <class T>
  void operator()(const Name& name, Maybe<T> value) {
    (*this)(name, value.value);
    fields.back().nullable = true;
  }
};

bool is_selected(const std::string& name, const Settings& options) {
  if (name == "vlan" || name == "outer_vlan") return options.key.vlan;
  if (name == "tunnel_id") return options.key.tunnel;
  return name != "interface" || options.key.interface;
}

}  // namespace

FlowSchema::FlowSchema(const Settings& settings) {
  FieldCollector collector;
  visit_columns(Flow{}, collector);
  if (collector.fields.size() != column_count) {
    throw std::logic_error("column_count should be " + std::to_string(collector.fields.size()));
  }
  Schema schema;
  for (std::size_t index = 0; index < column_count; ++index) {
    if (!is_selected(collector.fields[index].name, settings)) continue;
    schema.push_back(std::move(collector.fields[index]));
    visit_index_.push_back(index);
  }
  schema_ = std::make_shared<const Schema>(std::move(schema));
}

TableLayout FlowSchema::layout_for(std::size_t rows, const ColumnSet& used) const {
  std::vector<bool> all_zero;
  all_zero.reserve(visit_index_.size());
  for (const std::size_t index : visit_index_) all_zero.push_back(used[index] == 0);
  return {schema_, rows, all_zero};
}

ColumnPlaces FlowSchema::places_in(const TableLayout& layout) const {
  ColumnPlaces places{};
  places.values.fill(ColumnPlaces::absent);
  places.validity.fill(ColumnPlaces::absent);
  for (std::size_t field = 0; field < visit_index_.size(); ++field) {
    places.values[visit_index_[field]] = layout.place(field).values.value_or(ColumnPlaces::absent);
    places.validity[visit_index_[field]] = layout.place(field).validity.value_or(ColumnPlaces::absent);
  }
  return places;
}

}  // namespace wiremill::flow
