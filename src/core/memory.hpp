#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

#include "core/thread_pool.hpp"

namespace wiremill {

inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

/// Host memory, aligned to at least a cache line.
using Block = std::shared_ptr<std::byte>;

/// The machine's memory, or less where a container or a limit says so.
std::size_t usable_memory();

/// Zeroed memory that costs nothing until it is touched.
Block map_zeroed(std::size_t bytes);

/// Touches each page once. Threads that fault on one huge page together would each clear a copy of it.
void populate(ThreadPool& pool, std::byte* memory, std::size_t bytes);

/// Hands out large blocks on huge pages and keeps a few for reuse, because a first touch costs more than
/// most of the work that is done on the memory afterwards. Blocks may outlive the pool.
class MemoryPool : public std::enable_shared_from_this<MemoryPool> {
 public:
  /// The contents are unspecified.
  Block allocate(std::size_t bytes);

 private:
  void recycle(Block block, std::size_t bytes);

  std::mutex mutex_;
  std::multimap<std::size_t, Block> spare_;
  std::size_t spare_bytes_ = 0;
};

}  // namespace wiremill
