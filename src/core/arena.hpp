#pragma once

#include <memory>

#include "core/memory.hpp"
#include "core/portable.hpp"
#include "core/prefetch.hpp"

namespace wiremill {

/// Cuts small blocks out of huge pages, for one thread. A page goes back to the pool with the last of its
/// blocks.
class alignas(cache_line_bytes) Arena {
 public:
  Block allocate(MemoryPool& pool, std::size_t bytes) {
    bytes = round_up(bytes, cache_line_bytes);
    if (bytes > left_) {
      left_ = larger(bytes, 2 * huge_page_bytes);
      rest_ = pool.allocate(left_);
    }
    Block block = rest_;
    rest_ = Block(block, block.get() + bytes);
    left_ -= bytes;
    return block;
  }

 private:
  Block rest_;
  std::size_t left_ = 0;
};

}  // namespace wiremill
