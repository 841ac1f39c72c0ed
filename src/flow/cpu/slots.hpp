#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "core/memory.hpp"
#include "core/prefetch.hpp"
#include "flow/time_cover.hpp"

namespace wiremill::flow::cpu {

/// Memory for all partitions, handed out in chunks so that they share huge pages.
class Arena {
 public:
  explicit Arena(std::shared_ptr<MemoryPool> memory) : memory_(std::move(memory)) {}

  /// Valid as long as the arena. `bytes` is a multiple of the cache line and less than a huge page.
  /// `worker` keeps threads off each other's pages.
  std::byte* allocate(std::size_t bytes, unsigned worker);

 private:
  std::span<std::byte> take_memory(std::size_t bytes);

  std::shared_ptr<MemoryPool> memory_;
  std::mutex mutex_;
  std::vector<Block> blocks_;
  std::span<std::byte> spare_pages_;
  std::vector<std::span<std::byte>> remainders_;
};

/// Numbered places for the rows of one kind that a partition holds.
template <class T>
class Slots {
 public:
  /// Each slot is followed by `extra_bytes` of its own.
  explicit Slots(std::size_t extra_bytes = 0) : stride_(round_up(sizeof(T) + extra_bytes, alignof(T))) {}

  [[nodiscard]] T& at(u32 slot) const {
    return *reinterpret_cast<T*>(chunks_[slot / chunk_size] + slot % chunk_size * stride_);
  }

  /// A slot whose contents are unspecified, and which is not yet open.
  u32 allocate(Arena& arena, unsigned worker) {
    if (free_.empty()) {
      chunks_.push_back(arena.allocate(chunk_size * stride_, worker));
      last_times_.resize(last_times_.size() + chunk_size, no_time);
      for (u32 back = 1; back <= chunk_size; ++back) free_.push_back(last_times_.size() - back);
    }
    const u32 slot = free_.back();
    free_.pop_back();
    if (!free_.empty()) prefetch(at(free_.back()));
    return slot;
  }

  /// Says that the slot's row is open, and when its latest packet came.
  void keep_open(u32 slot, Nanoseconds last) { last_times_[slot] = last; }
  [[nodiscard]] Nanoseconds last_time(u32 slot) const { return last_times_[slot]; }

  /// The slot keeps its contents until recycle().
  void close(u32 slot) {
    last_times_[slot] = no_time;
    closed_.push_back(slot);
  }

  void recycle() {
    free_.insert(free_.end(), closed_.begin(), closed_.end());
    closed_.clear();
  }

  /// The open rows whose latest packet lies outside `range`.
  [[nodiscard]] std::vector<u32> open_outside(TimeRange range) const {
    std::vector<u32> slots;

    for (u32 slot = 0; const Nanoseconds last : last_times_) {
      if (all_of(last != no_time, any_of(last < range.first, range.last < last))) slots.push_back(slot);
      ++slot;
    }
    return slots;
  }

 private:
  static constexpr u32 chunk_size = 64;

  std::size_t stride_;
  std::vector<std::byte*> chunks_;
  std::vector<u32> free_;
  std::vector<u32> closed_;
  /// no_time where no open row is. Kept apart so that a sweep need not touch the rows.
  std::vector<Nanoseconds> last_times_;
};

}  // namespace wiremill::flow::cpu
