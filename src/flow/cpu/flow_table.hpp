#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "core/memory.hpp"
#include "flow/flow_state.hpp"
#include "flow/time_cover.hpp"

namespace wiremill::flow::cpu {

/// Memory for flows, handed to all partitions in chunks so that they share huge pages.
class FlowArena {
 public:
  static constexpr u32 chunk_flows = 64;

  explicit FlowArena(std::shared_ptr<MemoryPool> memory) : memory_(std::move(memory)) {}

  /// Room for chunk_flows flows, valid as long as the arena. `worker` keeps threads off each other's pages.
  Flow* allocate_chunk(unsigned worker);

 private:
  struct Remainder {
    Flow* next = nullptr;
    std::size_t chunks = 0;
  };

  std::span<std::byte> take_memory();

  std::shared_ptr<MemoryPool> memory_;
  std::mutex mutex_;
  std::vector<Block> blocks_;
  std::span<std::byte> spare_pages_;
  std::vector<Remainder> remainders_;
};

/// The open flows of one partition, by key. A flow is known by its slot.
class FlowTable {
 public:
  static constexpr u32 no_slot = ~0U;

  struct Entry {
    u32 hash = 0;
    u32 slot = no_slot;
  };

  explicit FlowTable(FlowArena& arena) : arena_(&arena) {}

  [[nodiscard]] std::size_t open_flows() const { return open_flows_; }

  [[nodiscard]] Flow& at(u32 slot) const {
    return chunks_[slot / FlowArena::chunk_flows][slot % FlowArena::chunk_flows];
  }

  /// A slot that holds no flow yet, and is in no one's way until it is linked.
  u32 allocate(unsigned worker);
  [[nodiscard]] u32 next_free_slot() const { return free_slots_.empty() ? no_slot : free_slots_.back(); }
  void release(u32 slot) { free_slots_.push_back(slot); }

  /// Makes room to link this many more flows.
  void reserve(std::size_t more);

  [[nodiscard]] const Entry& first_entry_for(u32 hash) const { return entries_[hash & mask()]; }

  /// The slot that find() will most likely return, found without touching a flow.
  [[nodiscard]] u32 likely_slot(u32 hash) const {
    std::size_t at = hash & mask();
    while (entries_[at].slot != no_slot && entries_[at].hash != hash) at = (at + 1) & mask();
    return entries_[at].slot;
  }

  /// The key's entry, or the empty one where it belongs.
  Entry& find(const FlowKey& key, u32 hash) {
    for (std::size_t index = hash & mask();; index = (index + 1) & mask()) {
      Entry& entry = entries_[index];
      if (entry.slot == no_slot || (entry.hash == hash && at(entry.slot).identity.key == key)) return entry;
    }
  }

  /// Makes `slot` the open flow of the key that `entry` was found for.
  void link(Entry& entry, u32 hash, u32 slot, Nanoseconds last) {
    if (entry.slot == no_slot) {
      ++open_flows_;
    } else {
      last_times_[entry.slot] = no_time;
    }
    entry = {.hash = hash, .slot = slot};
    last_times_[slot] = last;
  }

  void unlink(u32 hash, u32 slot);
  void unlink_all();

  [[nodiscard]] Nanoseconds last_time(u32 slot) const { return last_times_[slot]; }

  /// Appends the slots of the open flows whose latest packet lies outside `range`.
  void list_outside(TimeRange range, std::vector<u32>& slots) const;

 private:
  [[nodiscard]] std::size_t mask() const { return entries_.size() - 1; }

  FlowArena* arena_;
  std::vector<Flow*> chunks_;
  std::vector<u32> free_slots_;
  /// By slot, and no_time where no open flow is. Kept apart so that a sweep need not touch the flows.
  std::vector<Nanoseconds> last_times_;
  std::vector<Entry> entries_;
  std::size_t open_flows_ = 0;
};

}  // namespace wiremill::flow::cpu
