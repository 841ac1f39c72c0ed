#pragma once

#include <functional>
#include <memory>
#include <string>

#include "wiremill/table.hpp"

namespace wiremill::cli {

using OpenSink = std::function<std::unique_ptr<TableSink>(const std::string& path)>;

/// A sink that finishes its file at each multiple of `seconds` since 1970, even if no row comes. A period
/// with rows gets a file that is named for its start in UTC: by the strftime fields in `pattern`, or else
/// before its ending. No file is replaced.
std::unique_ptr<TableSink> open_rotating(std::string pattern, unsigned seconds, OpenSink open);

}  // namespace wiremill::cli
