#include "core/column_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "wiremill/error.hpp"

namespace wiremill {

std::vector<std::size_t> places_named(const Schema& schema, std::string_view name) {
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < schema.size(); ++place) {
    if (lower_case(trimmed(schema[place].name)) == lower_case(trimmed(name))) places.push_back(place);
  }
  return places;
}

std::size_t find_column(const Schema& schema, const std::string& name) {
  if (std::ranges::count(schema, name, &Field::name) > 1)
    throw UsageError(fmt::format("several columns are named '{}'", name));
  const std::vector<std::size_t> alike = places_named(schema, name);
  return alike.size() == 1 ? alike[0] : index_of(schema, name);
}

KnownName knowing(const std::vector<std::string>& names) {
  std::set<std::string, std::less<>> known;
  for (const std::string& name : names) known.insert(lower_case(trimmed(name)));
  if (known.empty()) return {};
  return [known](std::string_view name) { return known.contains(lower_case(name)); };
}

}  // namespace wiremill
