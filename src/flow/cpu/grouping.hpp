#pragma once

#include <span>
#include <vector>

#include "core/memory.hpp"
#include "core/prefetch.hpp"
#include "flow/sequence_space.hpp"
#include "packet/packet.hpp"

namespace wiremill::flow::cpu {

/// A packet of the round or one that was held back, without its key.
struct Member {
  packet::Observation observation;
  u64 record;
  u32 place;  ///< In the store, or among the held packets.
  Arrival arrival;
};

/// Gathers the packets of one partition by key, keeping their order. It copies them, because the round's
/// packets are spread over more pages than a core keeps track of. One for each thread; it stays in cache.
class Grouping {
 public:
  struct Group {
    packet::FlowKey key;
    Nanoseconds last_time;
    u32 end;  ///< Its size until finish().
    u32 hash;
  };

  explicit Grouping(MemoryPool& memory) : memory_(&memory) {}

  /// Starts afresh, with room for this many packets.
  void reset(std::size_t packets);

  /// Gives back the room that a busy flow needed, or in time every thread would hold that much.
  void shrink();

  WIREMILL_HD_INLINE void add(const packet::FlowKey& key, const packet::Observation& observation, u64 record,
                              u32 place, u32 hash) {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = hash & mask;
    while (slots_[at] != empty && groups_[slots_[at]].key != key) at = (at + 1) & mask;
    u32 index = slots_[at];
    if (index == empty) {
      index = slots_[at] = static_cast<u32>(groups_.size());
      groups_.emplace_back() = {.key = key, .last_time = 0, .end = 0, .hash = hash};
      if (2 * groups_.size() > mask) grow();
    }
    Group& group = groups_[index];
    if (observation.time < group.last_time && (disordered_.empty() || disordered_.back() != index)) {
      disordered_.push_back(index);
    }
    group.last_time = observation.time;
    ++group.end;
    prefetch_ahead(&members_[count_], 1024);
    members_[count_] = {
        .observation = observation, .record = record, .place = place, .arrival = Arrival::ordinary};
    group_of_[count_++] = index;
  }

  /// Puts each group's members together, in time order as far as disorder is repaired.
  void finish();

  [[nodiscard]] std::span<const Group> groups() const { return groups_; }

  [[nodiscard]] std::span<Member* const> members(std::size_t group) const {
    return {grouped_ + begin_of(group), groups_[group].end - begin_of(group)};
  }

 private:
  static constexpr u32 empty = ~0U;

  [[nodiscard]] u32 begin_of(std::size_t group) const { return group == 0 ? 0 : groups_[group - 1].end; }
  void grow();

  MemoryPool* memory_;
  std::vector<u32> slots_;
  std::vector<Group> groups_;
  std::vector<u32> disordered_;  ///< Groups, with repeats.
  Block block_;
  std::size_t capacity_ = 0;
  Member* members_ = nullptr;
  Member** grouped_ = nullptr;
  u32* group_of_ = nullptr;
  std::size_t count_ = 0;
};

}  // namespace wiremill::flow::cpu
