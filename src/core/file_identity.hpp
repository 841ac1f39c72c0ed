#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <optional>
#include <string>

namespace wiremill {

struct FileIdentity {
  dev_t device;
  ino_t inode;
  bool is_regular;

  bool operator==(const FileIdentity&) const = default;
};

/// Identifies a file that exists, under any of its names. "-" stands for `standard_stream`.
inline std::optional<FileIdentity> identity_of(const std::string& path, int standard_stream = STDOUT_FILENO) {
  struct stat status{};
  if ((path == "-" ? fstat(standard_stream, &status) : stat(path.c_str(), &status)) != 0) return std::nullopt;
  return FileIdentity{.device = status.st_dev, .inode = status.st_ino, .is_regular = S_ISREG(status.st_mode)};
}

}  // namespace wiremill
