#pragma once

#include <span>
#include <vector>

#include "flow/cpu/finished_row.hpp"
#include "flow/cpu/grouping.hpp"
#include "flow/cpu/key_index.hpp"
#include "flow/cpu/slots.hpp"
#include "flow/round.hpp"

namespace wiremill::flow::cpu {

/// The flows whose keys hash to one range. One thread works on it at a time, so it needs no locks.
class alignas(64) Partition {
 public:
  struct Job {
    const Round& round;
    ClientMemory clients;
    const packet::LinkAddresses* links;  ///< Of the round's store.
    unsigned worker;
    /// Given when the partition holds most of the round, and its long rows are to be summed on all threads.
    ThreadPool* pool;
  };

  Partition(Arena& arena, u64 seed, Annex annex)
      : arena_(&arena), seed_(seed), annex_(annex), flows_(annex.bytes()) {}

  /// Forgets the rows that finished in the round before, and returns the packets that were held back.
  /// They stay valid until the next call.
  std::span<const HeldPacket> begin_round();

  void fold(const Grouping& grouping, const Job& job);

  /// Finishes the flows that have timed out.
  void sweep(const Round& round, const ClientMemory& clients);

  [[nodiscard]] std::size_t open_flows() const { return index_.size(); }
  [[nodiscard]] std::span<FinishedRow> finished() { return finished_; }
  [[nodiscard]] std::span<const NotedPacket> noted() const { return noted_; }
  [[nodiscard]] u64 late_packets() const { return late_packets_; }

 private:
  using Members = std::span<Member* const>;

  /// In the index, this marks a slot of lone_flows_.
  static constexpr u32 lone_bit = 1U << 31;

  [[nodiscard]] packet::LinkAddresses link_of(const Member& member, const Job& job) const;
  Members hold_back(const FlowKey& key, Members members, const Job& job);
  void fold_key(const Grouping::Group& group, Members members, const Job& job);
  void report_if_noted(const Member& member, const Identity& row);
  // These four return the slot of the row that is open afterwards.
  u32 open_lone(const FlowKey& key, const Member& first, u8 client, const Job& job);
  u32 grow(u32 lone_slot, const Job& job);
  u32 open_row(const FlowKey& key, const Member& first, const Lifecycle& life, const Job& job);
  template <bool SumsInParallel, bool Usual>
  u32 extend(u32 slot, Members members, const Job& job);
  void finish_row(Slots<Flow>& slots, u32 slot, EndReason cause, const Rules& rules);
  void finish_row(Slots<LoneFlow>& slots, u32 slot, EndReason cause, const Rules& rules);
  template <class T>
  void sweep_slots(Slots<T>& slots, u32 kind_bit, const Round& round, const ClientMemory& clients);

  Arena* arena_;
  u64 seed_;
  Annex annex_;
  KeyIndex index_;
  Slots<Flow> flows_;
  Slots<LoneFlow> lone_flows_;
  std::vector<HeldPacket> held_;
  std::vector<HeldPacket> released_;
  std::vector<FinishedRow> finished_;
  std::vector<NotedPacket> noted_;
  u64 late_packets_ = 0;
};

}  // namespace wiremill::flow::cpu
