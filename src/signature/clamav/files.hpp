// From the paths that a user names to the texts of database files.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "core/portable.hpp"
#include "core/thread_pool.hpp"

namespace wiremill::signature::clamav {

enum class Kind : u8 {
  db,
  ndb,
  ldb,
  file_digests,
  section_digests,
  allowed,
  ignored,
  skipped_lines,
  skipped_file
};

struct DatabaseFile {
  /// For messages.
  std::string name;
  Kind kind;
  /// Why it is skipped, if it is.
  const char* reason;
  std::string text;
};

/// Opens folders and containers, and adds each file that it reads to `paths_read`. Throws IoError,
/// FormatError or UsageError.
std::vector<DatabaseFile> read_databases(ThreadPool& pool, std::span<const std::filesystem::path> paths,
                                         std::vector<std::string>& paths_read);

}  // namespace wiremill::signature::clamav
