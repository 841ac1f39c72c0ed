// The operations that kernels have on a TableView.
#pragma once

#include "flow/cuda/flow_table.hpp"

namespace wiremill::flow::gpu {

inline constexpr u32 no_entry = ~0U;

/// The index of the key's entry, or no_entry. Not while other threads insert.
__device__ inline u32 find_entry(const TableView& table, const FlowKey& key) {
  const auto hash = static_cast<u32>(key.hash(table.seed));
  for (u32 at = hash & table.mask;; at = (at + 1) & table.mask) {
    const TableEntry entry = table.entries[at];
    if (entry.slot == TableEntry::vacant) return no_entry;
    if (entry.slot != TableEntry::erased && entry.hash == hash &&
        table.flows.at(entry.slot).identity.key == key)
      return at;
  }
}

/// Adds an entry for a key that has none.
__device__ inline void insert_entry(TableEntry* entries, u32 mask, TableEntry entry) {
  u32 at = entry.hash & mask;
  while (atomicCAS(&entries[at].slot, TableEntry::vacant, entry.slot) != TableEntry::vacant)
    at = (at + 1) & mask;
  entries[at].hash = entry.hash;
}

__device__ inline void insert_key(const TableView& table, const FlowKey& key, u32 slot) {
  insert_entry(table.entries, table.mask, {.hash = static_cast<u32>(key.hash(table.seed)), .slot = slot});
  atomicAdd(&table.counts->inserted, 1);
}

__device__ inline u32 allocate_slot(const TableView& table) {
  const u32 nth = atomicAdd(&table.counts->allocated, 1);
  return nth < table.free_count ? table.free_slots[table.free_count - 1 - nth]
                                : table.first_unused_slot + (nth - table.free_count);
}

/// A muted row sorts last, where it is not written and its slot is still freed.
__device__ inline void finish_row(const TableView& table, u32 slot, EndReason cause, const Rules& rules) {
  Flow& flow = table.flows.at(slot);
  flow.identity.end_cause = cause;
  const bool muted = rules.early_packets != 0 && flow.life.muted;
  if (muted) {
    atomicAdd(&table.counts->muted, 1);
    atomicAdd(&table.counts->late_packets, flow.life.packets - rules.early_packets);
  }
  const u32 nth = atomicAdd(&table.counts->finished, 1);
  table.finished_records[nth] = muted ? table.next_record : flow.identity.first_record;
  table.finished_slots[nth] = slot;
}

}  // namespace wiremill::flow::gpu
