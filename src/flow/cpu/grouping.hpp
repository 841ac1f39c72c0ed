#pragma once

#include <span>
#include <vector>

#include "packet/packet.hpp"

namespace wiremill::flow::cpu {

/// A packet of the round or one that was held back.
struct Member {
  const packet::Packet* packet;
  u64 record;
};

/// Gathers the packets of one partition by key, keeping their order. One for each thread; it stays in cache.
class Grouping {
 public:
  struct Group {
    const packet::FlowKey* key;
    Nanoseconds last_time;
    u32 hash;
    u32 end;  ///< Its size until finish().
    bool disordered;
  };

  /// Starts afresh, with room for this many packets.
  void reset(std::size_t packets);

  void add(const Member& member, u32 hash) {
    const packet::Packet& packet = *member.packet;
    std::size_t at = hash & (slots_.size() - 1);
    while (slots_[at] != empty &&
           (groups_[slots_[at]].hash != hash || *groups_[slots_[at]].key != packet.key)) {
      at = (at + 1) & (slots_.size() - 1);
    }
    u32 index = slots_[at];
    if (index == empty) index = open_group(at, packet.key, hash);
    Group& group = groups_[index];
    group.disordered |= packet.observation.time < group.last_time;
    group.last_time = packet.observation.time;
    ++group.end;
    arrivals_[count_] = member;
    group_of_[count_++] = index;
  }

  /// Puts each group's members together, in time order as far as disorder is repaired.
  void finish();

  [[nodiscard]] std::span<const Group> groups() const { return groups_; }

  [[nodiscard]] std::span<const Member> members(std::size_t group) const {
    const u32 begin = group == 0 ? 0 : groups_[group - 1].end;
    return {grouped_.data() + begin, groups_[group].end - begin};
  }

 private:
  static constexpr u32 empty = ~0U;

  u32 open_group(std::size_t slot, const packet::FlowKey& key, u32 hash);

  std::vector<u32> slots_;
  std::vector<Group> groups_;
  std::vector<Member> arrivals_;
  std::vector<u32> group_of_;
  std::vector<Member> grouped_;
  std::size_t count_ = 0;
};

}  // namespace wiremill::flow::cpu
