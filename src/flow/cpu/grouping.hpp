#pragma once

#include <span>
#include <vector>

#include "packet/packet.hpp"

namespace wiremill::flow::cpu {

/// A packet of the round or one that was held back, without its key.
struct Member {
  packet::Observation observation;
  u64 record;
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

  /// Starts afresh, with room for this many packets.
  void reset(std::size_t packets);

  void add(const packet::Packet& packet, u64 record, u32 hash) {
    std::size_t at = hash & (slots_.size() - 1);
    while (slots_[at] != empty && groups_[slots_[at]].key != packet.key) at = (at + 1) & (slots_.size() - 1);
    u32 index = slots_[at];
    if (index == empty) index = open_group(at, packet.key, hash);
    Group& group = groups_[index];
    if (packet.observation.time < group.last_time && (disordered_.empty() || disordered_.back() != index)) {
      disordered_.push_back(index);
    }
    group.last_time = packet.observation.time;
    ++group.end;
    arrivals_[count_] = {.observation = packet.observation, .record = record};
    group_of_[count_++] = index;
  }

  /// Puts each group's members together, in time order as far as disorder is repaired.
  void finish();

  [[nodiscard]] std::span<const Group> groups() const { return groups_; }

  [[nodiscard]] std::span<const Member* const> members(std::size_t group) const {
    return {grouped_.data() + begin_of(group), groups_[group].end - begin_of(group)};
  }

 private:
  static constexpr u32 empty = ~0U;

  [[nodiscard]] u32 begin_of(std::size_t group) const { return group == 0 ? 0 : groups_[group - 1].end; }
  u32 open_group(std::size_t slot, const packet::FlowKey& key, u32 hash);

  std::vector<u32> slots_;
  std::vector<Group> groups_;
  std::vector<u32> disordered_;  ///< Groups, with repeats.
  std::vector<Member> arrivals_;
  std::vector<u32> group_of_;
  std::vector<const Member*> grouped_;
  std::size_t count_ = 0;
};

}  // namespace wiremill::flow::cpu
