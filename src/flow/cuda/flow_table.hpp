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
  std::byte* const* annex_chunks;
  Annex annex;

  [[nodiscard]] WIREMILL_HD Flow& at(u32 slot) const {
    return chunks[slot / chunk_flows][slot % chunk_flows];
  }

  [[nodiscard]] WIREMILL_HD std::byte* annex_of(u32 slot) const {
    return annex.bytes() == 0 ? nullptr
                              : annex_chunks[slot / chunk_flows] + slot % chunk_flows * annex.bytes();
  }

  [[nodiscard]] WIREMILL_HD Row row(u32 slot) const {
    return {.flow = at(slot), .link = annex.link_in(annex_of(slot)), .steps = annex.steps_in(annex_of(slot))};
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
  u32 muted;  ///< Among the finished.
  unsigned long long late_packets;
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
  u64 next_record;  ///< Later than every row's first.
};

/// The open flows, and those that finished in the current round.
class FlowTable {
 public:
  FlowTable(cuda::DeviceMemory& memory, const cuda::Stream& stream, cuda::Primitives& primitives, u64 seed,
            Annex annex);

  /// Makes room for a round with this many packets and keys. The stream must be idle.
  TableView begin_round(const Round& round, u32 packets, u32 keys);

  /// Sweeps if the round asks for it, and orders the finished rows. Only now do new rows get their annexes.
  FoldResult end_round(const TableView& view, const Round& round);

  [[nodiscard]] FlowSlots flows() const {
    return {.chunks = chunk_pointers_.get(), .annex_chunks = annex_pointers_.get(), .annex = annex_};
  }
  [[nodiscard]] const u32* finished_slots() const { return sorted_slots_.get(); }

 private:
  template <class T>
  void add_chunks(std::vector<Block>& chunks, T** pointers, std::size_t slot_bytes, std::size_t slots);
  void rebuild(std::size_t size);

  cuda::DeviceMemory& memory_;
  const cuda::Stream& stream_;
  cuda::Primitives& primitives_;
  u64 seed_;
  std::vector<Block> chunks_;
  cuda::DeviceArray<Flow*> chunk_pointers_;
  Annex annex_;
  std::vector<Block> annex_chunks_;
  cuda::DeviceArray<std::byte*> annex_pointers_;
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
