#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

namespace wiremill::signature {

/// In either case. `endings` has a space on both sides of each.
bool has_ending(const std::filesystem::path& path, std::string_view endings);

/// The path itself if it is no folder, and else its wanted files, sorted. `kind` names these for the message
/// if there are none. Throws IoError or UsageError.
std::vector<std::filesystem::path> files_of(
    const std::filesystem::path& path, bool in_depth,
    const std::function<bool(const std::filesystem::path&)>& is_wanted, std::string_view kind);

}  // namespace wiremill::signature
