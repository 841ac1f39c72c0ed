// Files and pipes for tests to read, and what comes out of them.
#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "core/descriptor.hpp"
#include "wiremill/error.hpp"
#include "wiremill/table.hpp"

namespace wiremill::test {

class TemporaryFolder {
 public:
  TemporaryFolder() { EXPECT_NE(mkdtemp(path_.data()), nullptr); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }

  [[nodiscard]] std::filesystem::path path() const { return path_; }

  [[nodiscard]] std::filesystem::path write(const std::string& name, std::string_view bytes) const {
    std::ofstream(path() / name, std::ios::binary) << bytes;
    return path() / name;
  }

 private:
  std::string path_ = testing::TempDir() + "wiremill-XXXXXX";
};

class Pipe {
 public:
  Pipe() {
    std::array<int, 2> ends{};
    EXPECT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
    reading_ = Descriptor(ends[0]);
    writing_ = Descriptor(ends[1]);
  }

  [[nodiscard]] std::filesystem::path path() const { return "/dev/fd/" + std::to_string(reading_.get()); }
  void write(std::string_view bytes) const { EXPECT_TRUE(write_all(writing_.get(), bytes)); }
  void close() { writing_ = Descriptor(); }

 private:
  Descriptor reading_;
  Descriptor writing_;
};

/// Cells as CSV spells them, with bars between them.
using Lines = std::vector<std::string>;

inline std::string header_of(const TableSource& source) {
  std::string names;
  for (const Field& field : source.schema()) names += (names.empty() ? "" : "|") + field.name;
  return names;
}

inline Lines lines_of(const std::optional<Table>& table) {
  Lines lines(table ? table->rows() : 0);
  for (std::size_t row = 0; table && row < lines.size(); ++row) {
    for (std::size_t column = 0; column < table->schema().size(); ++column)
      lines[row] += (column == 0 ? "" : "|") + table->text(column, row);
  }
  return lines;
}

/// The header, and then every row that is left.
inline Lines lines_of(TableSource& source) {
  Lines lines{header_of(source)};
  while (const std::optional<Table> table = source.next()) {
    for (std::string& line : lines_of(table)) lines.push_back(std::move(line));
  }
  return lines;
}

template <class Thrown = FormatError, class Action>
std::string message_of(Action action) {
  try {
    action();
  } catch (const Thrown& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace wiremill::test
