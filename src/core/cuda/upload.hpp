#pragma once

#include <array>
#include <functional>
#include <mutex>
#include <span>
#include <stop_token>
#include <vector>

#include "core/cuda/memory.hpp"
#include "core/thread_pool.hpp"

namespace wiremill::cuda {

/// Moves bytes to the GPU on all threads. Each fills one of its two pinned buffers while the other is sent.
class Uploader {
 public:
  explicit Uploader(ThreadPool& pool);

  /// The least that buffer_bytes() can be.
  static constexpr std::size_t min_buffer_bytes = std::size_t{256} << 10;

  [[nodiscard]] std::size_t buffer_bytes() const { return buffer_bytes_; }

  /// Fills the start of a buffer for one step, and returns the place on the GPU where that goes.
  using Fill = std::function<std::span<u8>(std::size_t step, u8* buffer)>;

  /// Later work on `user` waits for the bytes.
  void upload(std::size_t steps, const Fill& fill, const Stream& user, const std::stop_token& stop);

  void wait() const;

 private:
  struct Lane {
    /// Two uploads may share the callers' lane.
    std::mutex mutex;
    unsigned half = 0;
    std::array<Event, 2> sent;
    Event reached;
    Stream stream;
  };

  ThreadPool& pool_;
  std::size_t buffer_bytes_;
  Block pinned_;
  std::vector<Lane> lanes_;
};

}  // namespace wiremill::cuda
