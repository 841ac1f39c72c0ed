#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace wiremill {

/// A file that appears whole or not at all: it is written under another name and renamed by commit().
/// "-", pipes and devices are written directly.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  /// Gives the file its name now. It stays, whatever happens later.
  void reveal();
  void commit();

  /// Deletes every output of the process that is not committed. Safe in a signal handler.
  static void discard_all() noexcept;

 private:
  void create_beside(const std::filesystem::path& path);
  [[noreturn]] void fail() const;

  std::string shown_name_;
  std::filesystem::path destination_;
  std::string partial_;  ///< Empty when written directly, and after the commit.
  int descriptor_ = -1;
};

}  // namespace wiremill
