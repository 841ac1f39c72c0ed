#pragma once

#include "core/placement.hpp"
#include "core/prefetch.hpp"

namespace wiremill {

/// Cuts small blocks out of large ones, for one thread. A large one is let go with the last of its blocks.
class alignas(cache_line_bytes) Arena {
 public:
  /// The blocks lie in host memory that `reader` can read in place.
  Arena(Resources& resources, Device reader) : resources_(&resources), reader_(reader) {}

  Block allocate(std::size_t bytes) {
    bytes = round_up(bytes, cache_line_bytes);
    if (bytes > left_) {
      left_ = round_up(bytes, 2 * huge_page_bytes);
      rest_ = allocate_within_reach(reader_, *resources_, left_);
    }
    Block block = rest_;
    rest_ = Block(block, block.get() + bytes);
    left_ -= bytes;
    return block;
  }

 private:
  Resources* resources_;
  Device reader_;
  Block rest_;
  std::size_t left_ = 0;
};

}  // namespace wiremill
