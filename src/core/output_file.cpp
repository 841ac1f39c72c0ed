#include "wiremill/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <random>
#include <utility>

#include "core/descriptor.hpp"
#include "core/file_identity.hpp"
#include "wiremill/error.hpp"

namespace wiremill {
namespace {

// A fixed table, because a signal handler can take no lock.
std::array<std::atomic<const char*>, 64> partial_files{};

void replace_entry(const char* from, const char* to) {
  for (auto& entry : partial_files) {
    if (const char* expected = from; entry.compare_exchange_strong(expected, to)) return;
  }
}

/// /dev/stdout leads to whatever the shell redirected to, which must be written to and not replaced.
bool is_open_as(const std::filesystem::path& path, int descriptor) {
  const auto file = identity_of(path);
  return file && file == identity_of("-", descriptor);
}

}  // namespace

OutputFile::OutputFile(const std::filesystem::path& path)
    : shown_name_(path == "-" ? "standard output" : path.string()) {
  struct stat existing{};
  const bool exists = path != "-" && stat(path.c_str(), &existing) == 0;
  if (path == "-" || is_open_as(path, STDOUT_FILENO)) {
    descriptor_ = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  } else if (is_open_as(path, STDERR_FILENO)) {
    descriptor_ = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
  } else if (!exists) {
    create_beside(path);
  } else if (!S_ISREG(existing.st_mode)) {
    descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else if (access(path.c_str(), W_OK) == 0) {
    // The new file takes the old one's place behind any link, and is no more readable than it was.
    create_beside(std::filesystem::canonical(path));
    if (descriptor_ >= 0) fchmod(descriptor_, existing.st_mode & ACCESSPERMS);
  }
  if (descriptor_ < 0) {
    replace_entry(partial_.c_str(), nullptr);
    fail();
  }
}

void OutputFile::create_beside(const std::filesystem::path& path) {
  destination_ = path;
  std::random_device random;
  partial_ = path.parent_path() / fmt::format(".wiremill-{:08x}{:08x}.partial", random(), random());
  replace_entry(nullptr, partial_.c_str());
  descriptor_ = open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (partial_.empty()) return;
  unlink(partial_.c_str());
  replace_entry(partial_.c_str(), nullptr);
}

void OutputFile::write(std::string_view bytes) {
  if (!write_all(descriptor_, bytes)) fail();
}

void OutputFile::reveal() {
  if (!partial_.empty() && std::rename(partial_.c_str(), destination_.c_str()) != 0) fail();
  replace_entry(partial_.c_str(), nullptr);
  partial_.clear();
}

void OutputFile::commit() {
  // Network file systems report a full disk only now.
  if (close(std::exchange(descriptor_, -1)) != 0) fail();
  reveal();
}

void OutputFile::fail() const {
  const int number = errno;
  throw IoError("cannot write " + shown_name_, number);
}

void OutputFile::discard_all() noexcept {
  for (const auto& entry : partial_files) {
    if (const char* path = entry) unlink(path);
  }
}

}  // namespace wiremill
