#pragma once

#include <vector>

#include "core/cuda/primitives.hpp"
#include "flow/backend.hpp"
#include "flow/flow_state.hpp"

namespace wiremill::flow::gpu {

/// Flows by slot. They lie in chunks, so that growing moves none.
struct FlowSlots {
  static constexpr u32 chunk_flows = 1U << 16;

  Flow* const* chunks;

  [[nodiscard]] WIREMILL_HD Flow& at(u32 slot) const {
    return chunks[slot / chunk_flows][slot % chunk_flows];
  }
};

struct alignas(8) TableEntry {
  static constexpr u32 vacant = ~0U;
  static constexpr u32 erased = vacant - 1;

  u32 hash;
  u32 slot;
};

/// What kernels did to the table in one round.
struct TableCounts {
  u32 allocated;
  u32 inserted;
  u32 expired;
  u32 finished;
};

/// What kernels get of a FlowTable. flow_table.cuh has the operations.
struct TableView {
  FlowSlots flows;
  TableEntry* entries;
  u32 mask;
  u64 seed;
  const u32* free_slots;
  u32 free_count;
  u32 first_unused_slot;
  u64* finished_records;
  u32* finished_slots;
  TableCounts* counts;
  ClientMemory clients;
};

/// The open flows, and those that finished in the current round.
class FlowTable {
 public:
  FlowTable(cuda::DeviceMemory& memory, const cuda::Stream& stream, cuda::Primitives& primitives, u64 seed);

  /// Makes room for a round with this many packets and keys. The stream must be idle.
  TableView begin_round(const Round& round, u32 packets, u32 keys);

  /// Sweeps if the round asks for it, and orders the finished rows.
  FoldResult end_round(const TableView& view, const Round& round);

  [[nodiscard]] FlowSlots flows() const { return {.chunks = chunk_pointers_.get()}; }
  [[nodiscard]] const u32* finished_slots() const { return sorted_slots_.get(); }

 private:
  void add_slots(std::size_t needed);
  void rebuild(std::size_t size);

  cuda::DeviceMemory& memory_;
  const cuda::Stream& stream_;
  cuda::Primitives& primitives_;
  u64 seed_;
  std::vector<Block> chunks_;
  cuda::DeviceArray<Flow*> chunk_pointers_;
  cuda::DeviceArray<u32> free_slots_;
  u32 free_count_ = 0;
  u32 first_unused_slot_ = 0;
  cuda::DeviceArray<TableEntry> entries_;
  std::size_t entry_count_ = 0;
  std::size_t taken_entries_ = 0;  ///< Erased ones too.
  std::size_t open_flows_ = 0;
  cuda::DeviceArray<TableCounts> counts_;
  cuda::Mailbox<TableCounts> report_;
  cuda::DeviceArray<u64> finished_records_;
  cuda::DeviceArray<u64> sorted_records_;
  cuda::DeviceArray<u32> finished_slots_;
  cuda::DeviceArray<u32> sorted_slots_;
  u32 finished_count_ = 0;
  cuda::DeviceArray<u64> clients_;
};

}  // namespace wiremill::flow::gpu
