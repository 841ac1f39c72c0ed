#pragma once

#include <array>
#include <functional>
#include <optional>

#include "core/cuda/upload.hpp"
#include "quantile/backend.hpp"

namespace wiremill::quantile::gpu {

/// Shows kernels a series in GPU memory. One on the host is copied in windows, each while the one before is
/// used.
class Feed {
 public:
  /// `memory_bytes` is how much of `memory` the copies may take.
  Feed(const BackendOptions& options, cuda::DeviceMemory& memory, std::size_t memory_bytes,
       const cuda::Stream& stream);
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  ~Feed();

  /// Only while the stream is idle.
  void take(const Series& series);

  /// `use` starts work on the stream. If `will_repeat`, a series that fits stays on the GPU.
  void pass(bool will_repeat, const std::function<void(const Values&)>& use);

 private:
  /// Copies the pieces from `first` on that fit in `room` values, and moves `first` past them.
  Values upload(std::size_t& first, u64 room, u8* to);

  const BackendOptions& options_;
  std::size_t memory_bytes_;
  const cuda::Stream& stream_;
  const Series* series_ = nullptr;
  cuda::DeviceArray<u8> copies_;
  std::vector<Values> resident_;
  std::array<cuda::Event, 2> used_;
  std::optional<cuda::Uploader> uploader_;
};

}  // namespace wiremill::quantile::gpu
