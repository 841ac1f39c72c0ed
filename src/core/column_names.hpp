// Columns by the names that users type.
#pragma once

#include <string>
#include <vector>

#include "wiremill/text_table.hpp"

namespace wiremill {

/// In any letter case, and without the spaces around it.
std::vector<std::size_t> places_named(const Schema& schema, std::string_view name);

/// The field with this name or else, if there is just one, with it in another letter case. Throws UsageError.
std::size_t find_column(const Schema& schema, const std::string& name);

/// Knows these names in any letter case. Empty if there are none.
KnownName knowing(const std::vector<std::string>& names);

}  // namespace wiremill
