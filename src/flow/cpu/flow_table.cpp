#include "flow/cpu/flow_table.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace wiremill::flow::cpu {

namespace {

constexpr std::size_t chunk_bytes = FlowArena::chunk_flows * sizeof(Flow);

}  // namespace

std::span<std::byte> FlowArena::take_memory() {
  // A small capture should not pay for clearing a huge page, nor a large one for a system call each.
  constexpr std::size_t small_blocks = 16;
  constexpr std::size_t large_block_bytes = 32 * huge_page_bytes;
  if (blocks_.size() < small_blocks)
    return {blocks_.emplace_back(memory_->allocate(chunk_bytes)).get(), chunk_bytes};
  if (spare_pages_.empty())
    spare_pages_ = {blocks_.emplace_back(memory_->allocate(large_block_bytes)).get(), large_block_bytes};
  return std::exchange(spare_pages_, spare_pages_.subspan(huge_page_bytes)).first(huge_page_bytes);
}

Flow* FlowArena::allocate_chunk(unsigned worker) {
  const std::scoped_lock lock(mutex_);
  if (remainders_.size() <= worker) remainders_.resize(worker + 1);
  Remainder& remainder = remainders_[worker];
  if (remainder.chunks == 0) {
    const std::span<std::byte> memory = take_memory();
    remainder = {.next = reinterpret_cast<Flow*>(memory.data()), .chunks = memory.size() / chunk_bytes};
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
  if (size <= entries_.size()) return;
  for (const Entry entry : std::exchange(entries_, std::vector<Entry>(size))) {
    if (entry.slot == no_slot) continue;
    std::size_t at = entry.hash & mask();
    while (entries_[at].slot != no_slot) at = (at + 1) & mask();
    entries_[at] = entry;
  }
}

void FlowTable::unlink(u32 hash, u32 slot) {
  std::size_t hole = hash & mask();
  while (entries_[hole].slot != slot) hole = (hole + 1) & mask();
  // Entries that had to pass this one move up, so that no search stops short of them.
  for (std::size_t at = (hole + 1) & mask(); entries_[at].slot != no_slot; at = (at + 1) & mask()) {
    if (((at - entries_[at].hash) & mask()) >= ((at - hole) & mask()))
      entries_[std::exchange(hole, at)] = entries_[at];
  }
  entries_[hole] = {};
  last_times_[slot] = no_time;
  --open_flows_;
}

void FlowTable::unlink_all() {
  entries_ = {};
  std::ranges::fill(last_times_, no_time);
  open_flows_ = 0;
}

void FlowTable::list_outside(TimeRange range, std::vector<u32>& slots) const {
  for (u32 slot = 0; const Nanoseconds last : last_times_) {
    if (all_of(last != no_time, any_of(last<range.first, last> range.last))) slots.push_back(slot);
    ++slot;
  }
}

}  // namespace wiremill::flow::cpu
