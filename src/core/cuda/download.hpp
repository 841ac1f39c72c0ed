#pragma once

#include <span>
#include <vector>

#include "core/cuda/memory.hpp"
#include "core/thread_pool.hpp"

namespace wiremill::cuda {

/// Copies from the device to ordinary host memory at the speed of the bus. The driver's own way does that on
/// one thread, and pinning the destination would cost more than the copy.
class Downloader {
 public:
  explicit Downloader(ThreadPool& pool);

  /// Runs after the work that is on `stream`, and waits.
  void download(const Stream& stream, const std::byte* from, std::span<std::byte> to);

 private:
  ThreadPool& pool_;
  std::size_t piece_bytes_;
  Block staging_;
  std::vector<Event> arrived_;
};

}  // namespace wiremill::cuda
