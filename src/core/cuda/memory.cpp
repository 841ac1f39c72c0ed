#include "core/cuda/memory.hpp"

#include <algorithm>
#include <deque>
#include <mutex>
#include <new>
#include <span>

namespace wiremill::cuda {
namespace {

/// For kernels' code and their threads' stacks, which the driver places at the first launch.
constexpr std::size_t launch_headroom = std::size_t{384} << 20;

/// Freed memory up to these limits stays with the process, so that the next job starts at once.
constexpr u64 kept_device_share = 8;  // An eighth.
constexpr std::size_t kept_pinned_bytes = std::size_t{256} << 20;

cudaMemPool_t device_pool() {
  static auto* const pool = [] {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {.type = cudaMemLocationTypeDevice, .id = 0};
    cudaMemPool_t created = nullptr;
    check(cudaMemPoolCreate(&created, &properties), "create a memory pool");
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "report its memory");
    u64 threshold = total / kept_device_share;
    check(cudaMemPoolSetAttribute(created, cudaMemPoolAttrReleaseThreshold, &threshold),
          "set up a memory pool");
    return created;
  }();
  return pool;
}

std::byte* pin(std::size_t bytes) {
  void* memory = nullptr;
  if (cudaHostAlloc(&memory, bytes, cudaHostAllocMapped) != cudaSuccess) {
    cudaGetLastError();
    throw std::bad_alloc();
  }
  return static_cast<std::byte*>(memory);
}

/// The oldest blocks make room, or one kind of job would leave none for the next.
class SparePinned {
 public:
  /// Null if there is none of this size.
  std::byte* take(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(blocks_, bytes, std::ranges::size);
    if (found == blocks_.end()) return nullptr;
    std::byte* const memory = found->data();
    blocks_.erase(found);
    bytes_ -= bytes;
    return memory;
  }

  void keep(std::byte* memory, std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    blocks_.emplace(bytes > kept_pinned_bytes ? blocks_.end() : blocks_.begin(), memory, bytes);
    for (bytes_ += bytes; bytes_ > kept_pinned_bytes; blocks_.pop_back()) {
      bytes_ -= blocks_.back().size();
      cudaFreeHost(blocks_.back().data());
    }
  }

 private:
  std::mutex mutex_;
  std::deque<std::span<std::byte>> blocks_;
  std::size_t bytes_ = 0;
};

}  // namespace

std::size_t available_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  u64 reserved = 0;
  u64 used = 0;
  check(cudaMemGetInfo(&free, &total), "report its memory");
  check(cudaMemPoolGetAttribute(device_pool(), cudaMemPoolAttrReservedMemCurrent, &reserved),
        "report its memory");
  check(cudaMemPoolGetAttribute(device_pool(), cudaMemPoolAttrUsedMemCurrent, &used), "report its memory");
  return free <= launch_headroom ? 0 : free - launch_headroom + (larger(reserved, used) - used);
}

Block allocate_pinned(std::size_t bytes) {
  static SparePinned spare;
  std::byte* const found = spare.take(bytes);
  return {found != nullptr ? found : pin(bytes), [bytes](std::byte* memory) { spare.keep(memory, bytes); }};
}

Block allocate_result(std::size_t bytes) {
  void* memory = nullptr;
  if (cudaMallocFromPoolAsync(&memory, larger<std::size_t>(bytes, 1), device_pool(), cudaStreamPerThread) !=
      cudaSuccess) {
    cudaGetLastError();
    throw DeviceError("the GPU has no room for " + std::to_string(bytes) + " more bytes of the result");
  }
  check(cudaStreamSynchronize(cudaStreamPerThread), "allocate");
  return {static_cast<std::byte*>(memory), [](std::byte* block) {
            cudaDeviceSynchronize();
            cudaFreeAsync(block, cudaStreamPerThread);
          }};
}

DeviceMemory::DeviceMemory(std::size_t limit)
    : budget_(limit == 0 ? available_bytes() : smaller(limit, available_bytes())) {}

void DeviceMemory::clear(void* memory, std::size_t bytes) {
  stream_.fill_bytes(static_cast<std::byte*>(memory), 0, bytes);
  check(cudaStreamSynchronize(stream_.get()), "fill memory");
}

Block DeviceMemory::allocate(std::size_t bytes) {
  void* memory = nullptr;
  const std::size_t used = used_ += bytes;
  if (used <= budget_ &&
      cudaMallocFromPoolAsync(&memory, bytes, device_pool(), stream_.get()) == cudaSuccess) {
    check(cudaStreamSynchronize(stream_.get()), "allocate");  // Too short a wait to sleep through.
    return {static_cast<std::byte*>(memory), [this, bytes](std::byte* block) {
              cudaFreeAsync(block, stream_.get());
              used_ -= bytes;
            }};
  }
  cudaGetLastError();
  used_ -= bytes;
  return {pin(bytes), [](std::byte* block) { cudaFreeHost(block); }};
}

}  // namespace wiremill::cuda
