#include "signature/folder.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "wiremill/error.hpp"

namespace wiremill::signature {

namespace fs = std::filesystem;

bool has_ending(const fs::path& path, std::string_view endings) {
  return endings.find(' ' + lower_case(path.extension().string()) + ' ') != std::string_view::npos;
}

std::vector<fs::path> files_of(const fs::path& path, bool in_depth,
                               const std::function<bool(const fs::path&)>& is_wanted, std::string_view kind) {
  std::error_code error;
  if (!fs::is_directory(path, error)) {
    if (error && path != "-") throw IoError(path.string() + ": cannot read", error.value());
    return {path};
  }
  std::vector<fs::path> files;
  for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    if (!in_depth) entry.disable_recursion_pending();
    if (std::error_code unknown; is_wanted(entry->path()) && !entry->is_directory(unknown))
      files.push_back(entry->path());
  }
  if (error) throw IoError(path.string() + ": cannot list", error.value());
  if (files.empty()) throw UsageError(path.string() + ": the folder holds no " + std::string(kind));
  std::ranges::sort(files);
  return files;
}

}  // namespace wiremill::signature
