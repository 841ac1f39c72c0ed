#pragma once

#include <atomic>
#include <span>
#include <string>

#include "core/descriptor.hpp"
#include "core/portable.hpp"

namespace wiremill {

/// Room on disk for what does not fit in memory. The file has no name, so nobody else can open it and it
/// cannot be left behind. Safe on any thread; throws IoError.
class SpillFile {
 public:
  /// In TMPDIR, or else in /var/tmp, because /tmp is often memory.
  SpillFile();

  /// Returns where the bytes went.
  u64 append(std::span<const std::byte> bytes);
  void read(u64 offset, std::span<std::byte> into) const;

  [[nodiscard]] u64 size() const { return size_; }

 private:
  [[noreturn]] void fail() const;

  std::string folder_;
  Descriptor file_;
  std::atomic<u64> size_ = 0;
};

}  // namespace wiremill
