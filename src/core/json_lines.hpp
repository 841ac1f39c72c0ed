#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/record_reader.hpp"

namespace wiremill {

struct JsonKey {
  std::string name;
  /// Whether it has held a list or an object, and any other value but null.
  bool has_structures = false;
  bool has_scalars = false;
  /// A list or an object is an error only in a key that is read.
  bool is_read = true;
};

/// The keys of the objects on the complete lines, in the order in which they first occur.
std::vector<JsonKey> find_json_keys(std::string_view start, bool is_all);

/// Each line has a cell for each key. `origin` says where the keys were found, for messages.
RecordFormat json_lines_format(std::vector<JsonKey> keys, std::string origin, bool skips_other_keys);

}  // namespace wiremill
