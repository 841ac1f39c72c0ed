#pragma once

#include <span>
#include <vector>

#include "flow/cpu/flow_table.hpp"
#include "flow/cpu/grouping.hpp"
#include "flow/round.hpp"

namespace wiremill::flow::cpu {

struct FinishedRow {
  u64 first_record;
  const Flow* flow;

  bool operator<(const FinishedRow& other) const { return first_record < other.first_record; }
};

/// The flows whose keys hash to one range. One thread works on it at a time, so it needs no locks.
class alignas(64) Partition {
 public:
  Partition(FlowArena& arena, u64 seed) : table_(arena), seed_(seed) {}

  /// Forgets the rows that finished in the round before, and returns the packets that were held back.
  /// They stay valid until the next call.
  std::span<const HeldPacket> begin_round();

  void fold(const Grouping& grouping, const Round& round, const ClientMemory& clients, unsigned worker);

  /// Finishes the flows that have timed out.
  void sweep(const Round& round, const ClientMemory& clients);

  [[nodiscard]] std::size_t open_flows() const { return table_.open_flows(); }
  [[nodiscard]] std::span<FinishedRow> finished() { return finished_; }

 private:
  using Members = std::span<const Member* const>;

  Members hold_back(const FlowKey& key, Members members, const Round& round);
  void fold_key(const Grouping::Group& group, Members members, const Round& round,
                const ClientMemory& clients, unsigned worker);
  u32 open_row(const FlowKey& key, const Member& first, const Lifecycle& life, unsigned worker);
  void add_finished(Flow& flow, EndReason cause);

  FlowTable table_;
  u64 seed_;
  std::vector<HeldPacket> held_;
  std::vector<HeldPacket> released_;
  std::vector<FinishedRow> finished_;
  std::vector<u32> finished_slots_;
};

}  // namespace wiremill::flow::cpu
