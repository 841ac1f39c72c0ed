#pragma once

#include <atomic>
#include <cstddef>
#include <new>
#include <span>
#include <vector>

#include "core/cuda/runtime.hpp"
#include "core/memory.hpp"
#include "core/portable.hpp"

namespace wiremill::cuda {

/// GPU memory that a job may count on, after what kernels need to launch.
std::size_t available_bytes();

/// Page-locked host memory. Blocks are kept for the next job, because pinning is slow.
Block allocate_pinned(std::size_t bytes);

/// GPU memory for a result, which may outlive every job. Letting it go waits for the GPU, because other
/// libraries' kernels may still be reading it. Throws DeviceError.
Block allocate_result(std::size_t bytes);

/// Receives a small value from the device. A copy to ordinary memory would make the driver spin.
template <class T>
class Mailbox {
 public:
  Mailbox() : block_(allocate_pinned(bytes)), value_(new (block_.get()) T{}) {}

  /// The value is there once the stream has been waited for.
  void request(const Stream& stream, const T* from) { stream.copy(value_, from, 1); }
  const T* operator->() const { return value_; }

  T fetch(const Stream& stream, const T* from) {
    request(stream, from);
    stream.wait();
    return *value_;
  }

 private:
  static constexpr std::size_t bytes = 256;
  static_assert(sizeof(T) <= bytes);

  Block block_;
  T* value_;
};

/// Copies a small result and waits for it, without sleeping.
template <class T>
void receive(const Stream& stream, const T* from, std::span<T> to) {
  stream.copy(to.data(), from, to.size());
  check(cudaStreamSynchronize(stream.get()), "finish its work");
}

template <class T>
std::vector<T> receive(const Stream& stream, const T* from, std::size_t count) {
  std::vector<T> items(count);
  receive(stream, from, std::span(items));
  return items;
}

/// One job's share of GPU memory. Beyond it, and whenever the GPU has no more, a block comes from host memory
/// that kernels reach over the bus: the job slows down and loses nothing.
///
/// A block is ready on return, must not outlive this object, and must be idle when it is let go.
class DeviceMemory {
 public:
  /// A limit of 0 is all that is available.
  explicit DeviceMemory(std::size_t limit);

  [[nodiscard]] std::size_t budget() const { return budget_; }

  Block allocate(std::size_t bytes);

  /// Zeroes memory at once, without queuing behind a busy stream.
  void clear(void* memory, std::size_t bytes);

 private:
  std::size_t budget_;
  std::atomic<std::size_t> used_ = 0;
  Stream stream_;
};

/// A growing array on the device. It may grow only while no kernel uses it.
template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(DeviceMemory& memory, std::size_t capacity = 0) : memory_(&memory) {
    ensure(capacity);
  }

  [[nodiscard]] T* get() const { return reinterpret_cast<T*>(block_.get()); }

  /// Makes room for `count` items. The contents are lost if that takes a new block.
  T* ensure(std::size_t count) {
    if (count > capacity_) {
      block_.reset();
      capacity_ = larger(count, capacity_ + capacity_ / 2);
      block_ = memory_->allocate(capacity_ * sizeof(T));
    }
    return get();
  }

  /// As ensure(), but keeps the first `kept` items.
  T* ensure_keeping(std::size_t count, std::size_t kept, const Stream& stream) {
    if (count <= capacity_) return get();
    const Block old = block_;
    stream.copy(ensure(count), reinterpret_cast<const T*>(old.get()), kept);
    stream.wait();
    return get();
  }

  /// These are as ensure(), and then set the items. The driver has read ordinary memory when assign()
  /// returns.
  T* assign(std::span<const T> items, const Stream& stream) {
    stream.copy(ensure(items.size()), items.data(), items.size());
    return get();
  }

  T* zeroed(std::size_t count, const Stream& stream) {
    stream.fill_bytes(ensure(count), 0, count);
    return get();
  }

 private:
  DeviceMemory* memory_;
  Block block_;
  std::size_t capacity_ = 0;
};

}  // namespace wiremill::cuda
