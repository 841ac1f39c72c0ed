#pragma once

#include "core/memory.hpp"
#include "core/prefetch.hpp"

namespace wiremill::scanning {

/// Cuts small blocks out of large ones, for one thread. A large one is let go with the last of its blocks.
class alignas(cache_line_bytes) Arena {
 public:
  explicit Arena(MemoryPool& memory) : memory_(&memory) {}

  Block allocate(std::size_t bytes) {
    bytes = round_up(bytes, cache_line_bytes);
    if (bytes > left_) {
      left_ = round_up(bytes, 2 * huge_page_bytes);
      rest_ = memory_->allocate(left_);
    }
    Block block = rest_;
    rest_ = Block(block, block.get() + bytes);
    left_ -= bytes;
    return block;
  }

 private:
  MemoryPool* memory_;
  Block rest_;
  std::size_t left_ = 0;
};

}  // namespace wiremill::scanning
