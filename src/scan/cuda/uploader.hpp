#pragma once

#include <array>
#include <mutex>
#include <vector>

#include "core/cuda/memory.hpp"
#include "scan/search.hpp"

namespace wiremill::scanning::gpu {

/// Moves text to the GPU on all threads. Each fills one of its two pinned buffers while the other is sent.
class Uploader {
 public:
  explicit Uploader(ThreadPool& pool);

  /// Later work on `user` waits for the text. Until then, the window must stay.
  void upload(const Window& window, u8* to, const cuda::Stream& user, const std::stop_token& stop);

  void wait() const;

 private:
  struct Lane {
    /// Two uploads may share the callers' lane.
    std::mutex mutex;
    unsigned half = 0;
    std::array<cuda::Event, 2> sent;
    cuda::Event reached;
    cuda::Stream stream;
  };

  ThreadPool& pool_;
  std::size_t buffer_bytes_;
  Block pinned_;
  std::vector<Lane> lanes_;
};

}  // namespace wiremill::scanning::gpu
