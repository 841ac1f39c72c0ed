#include "flow/cpu/flow_table.hpp"

#include <bit>
#include <utility>

namespace wiremill::flow::cpu {

Flow* FlowArena::allocate_chunk(unsigned worker) {
  constexpr std::size_t chunk_bytes = chunk_flows * sizeof(Flow);
  const std::scoped_lock lock(mutex_);
  if (remainders_.size() <= worker) remainders_.resize(worker + 1);
  Remainder& remainder = remainders_[worker];
  if (remainder.chunks == 0) {
    // A small capture should not pay for clearing a huge page.
    const std::size_t bytes = blocks_.size() < 16 ? chunk_bytes : huge_page_bytes;
    blocks_.push_back(memory_->allocate(bytes));
    remainder = {.next = reinterpret_cast<Flow*>(blocks_.back().get()), .chunks = bytes / chunk_bytes};
  }
  --remainder.chunks;
  return std::exchange(remainder.next, remainder.next + chunk_flows);
}

u32 FlowTable::allocate(unsigned worker) {
  if (free_slots_.empty()) {
    const auto first = static_cast<u32>(last_times_.size());
    chunks_.push_back(arena_->allocate_chunk(worker));
    last_times_.resize(first + FlowArena::chunk_flows, no_time);
    for (u32 slot = first + FlowArena::chunk_flows; slot > first; --slot) free_slots_.push_back(slot - 1);
  }
  const u32 slot = free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

void FlowTable::reserve(std::size_t more) {
  const std::size_t size = std::bit_ceil(2 * (open_flows_ + more));
  if (size > entries_.size()) rebuild(size);
}

void FlowTable::rebuild(std::size_t size) {
  const std::vector<Entry> old = std::exchange(entries_, std::vector<Entry>(size));
  if (size == 0) return;
  for (const Entry entry : old) {
    if (entry.slot == no_slot || last_times_[entry.slot] == no_time) continue;
    std::size_t at = entry.hash & mask();
    while (entries_[at].slot != no_slot) at = (at + 1) & mask();
    entries_[at] = entry;
  }
}

}  // namespace wiremill::flow::cpu
