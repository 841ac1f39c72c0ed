#include "flow/cpu/slots.hpp"

#include <utility>

namespace wiremill::flow::cpu {

std::span<std::byte> Arena::take_memory(std::size_t bytes) {
  // A small capture should not pay for clearing a huge page, nor a large one for a system call each.
  constexpr std::size_t small_blocks = 32;
  constexpr std::size_t large_block_bytes = 32 * huge_page_bytes;
  if (blocks_.size() < small_blocks) return {blocks_.emplace_back(memory_->allocate(bytes)).get(), bytes};
  if (spare_pages_.empty())
    spare_pages_ = {blocks_.emplace_back(memory_->allocate(large_block_bytes)).get(), large_block_bytes};
  return std::exchange(spare_pages_, spare_pages_.subspan(huge_page_bytes)).first(huge_page_bytes);
}

std::byte* Arena::allocate(std::size_t bytes, unsigned worker) {
  const std::scoped_lock lock(mutex_);
  if (remainders_.size() <= worker) remainders_.resize(worker + 1);
  std::span<std::byte>& remainder = remainders_[worker];
  if (remainder.size() < bytes) remainder = take_memory(bytes);
  return std::exchange(remainder, remainder.subspan(bytes)).data();
}

}  // namespace wiremill::flow::cpu
