#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/record_reader.hpp"

namespace wiremill {

/// The keys of the objects on the complete lines, in the order in which they first occur.
std::vector<std::string> find_json_keys(std::string_view start, bool is_all);

/// Each line has a cell for each key. `origin` says where the keys were found, for messages.
RecordFormat json_lines_format(std::vector<std::string> keys, std::string origin);

}  // namespace wiremill
