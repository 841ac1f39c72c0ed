#include "quantile/table/roles.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "core/cells.hpp"
#include "core/column_names.hpp"
#include "quantile/series.hpp"

namespace wiremill {
namespace quantile {
namespace {

constexpr std::array<std::string_view, 4> usual_time_names{"end_time", "time", "timestamp", "ts"};

bool contains(const std::vector<std::size_t>& places, std::size_t place) {
  return std::ranges::count(places, place) != 0;
}

std::vector<std::string> parts_of(const std::string& list) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(list, ',')) parts.emplace_back(part.begin(), part.end());
  return parts;
}

/// Each once, in the order of the names.
std::vector<std::size_t> find_columns(const Schema& schema, const std::vector<std::string>& names) {
  std::vector<std::size_t> places;
  for (const std::string& name : names) {
    const std::size_t place = find_column(schema, name);
    if (schema[place].list_size != 0) throw UsageError(fmt::format("column '{}' holds lists", name));
    if (!contains(places, place)) places.push_back(place);
  }
  return places;
}

void require_ordered(const Field& field) {
  if (!is_number(field.type) && !is_time(field.type) && field.type != Type::text)
    throw UsageError(
        fmt::format("column '{}' is {}, not a number or a time", field.name, name_of(field.type)));
}

std::optional<std::size_t> find_time(const Schema& schema, const QuantileOptions& options,
                                     Input::Origin origin) {
  if (!options.time.empty()) return find_columns(schema, {options.time})[0];
  for (const std::string_view name : usual_time_names) {
    if (const auto places = places_named(schema, name); !places.empty()) return places[0];
  }
  const auto has_times = [](const Field& field) { return is_time(field.type); };
  if (std::ranges::count_if(schema, has_times) == 1)
    return std::ranges::find_if(schema, has_times) - schema.begin();
  if (origin != Input::Origin::stored && schema.size() <= options.by.size() + 1) return std::nullopt;
  throw UsageError("windows need a column of times: name it with the option time");
}

}  // namespace

std::vector<std::string> split_lists(const Schema& schema, const std::vector<std::string>& names) {
  const auto is_column = [&](const std::string& name) { return !places_named(schema, name).empty(); };
  std::vector<std::string> split;
  for (const std::string& name : names) {
    const std::vector<std::string> parts = parts_of(name);
    if (is_column(name) || parts.empty() || !std::ranges::all_of(parts, is_column)) {
      split.push_back(name);
    } else {
      split.insert(split.end(), parts.begin(), parts.end());
    }
  }
  return split;
}

Roles::Roles(const Schema& schema, const QuantileOptions& options, Input::Origin origin)
    : values(find_columns(schema, split_lists(schema, options.columns))),
      keys(find_columns(schema, options.by)) {
  if (options.window) time = find_time(schema, options, origin);
  if (time) require_ordered(schema[*time]);
  for (const std::size_t place : values) require_ordered(schema[place]);
  for (std::size_t place = 0; options.columns.empty() && place < schema.size(); ++place) {
    const Field& field = schema[place];
    if ((is_number(field.type) || field.type == Type::text) && field.list_size == 0 && place != time &&
        !contains(keys, place))
      values.push_back(place);
  }
  if (values.empty()) throw UsageError("no column holds numbers");
}

std::vector<std::size_t> Roles::all() const {
  std::set<std::size_t> places(values.begin(), values.end());
  places.insert(keys.begin(), keys.end());
  if (time) places.insert(*time);
  return {places.begin(), places.end()};
}

void Roles::choose_text(const Table& first) {
  if (values.size() == 1) return;
  std::erase_if(values, [&](std::size_t place) {
    const Field& field = first.schema()[place];
    if (field.type != Type::text) return false;
    const CellKind kind = kind_of_cells(first.column(place), first.rows());
    if (kind == CellKind::number) return false;
    if (kind == CellKind::empty || has_a_number(first.column(place), first.rows()))
      doubtful.push_back(field.name);
    return true;
  });
  if (values.empty()) throw UsageError("no column holds numbers in its first rows; name the columns to read");
}

}  // namespace quantile

KnownName names_in(const QuantileOptions& options) {
  std::vector<std::string> names = options.columns;
  for (const std::string& name : options.columns)
    std::ranges::move(quantile::parts_of(name), std::back_inserter(names));
  names.insert(names.end(), options.by.begin(), options.by.end());
  if (!options.time.empty()) names.push_back(options.time);
  return knowing(names);
}

}  // namespace wiremill
