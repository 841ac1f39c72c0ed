#pragma once

#include <array>
#include <bit>
#include <span>
#include <vector>

#include "packet/packet.hpp"

namespace wiremill::flow::cpu {

/// A FlowKey's bytes, in pieces that stay in registers.
using KeyWords = std::array<u64, sizeof(packet::FlowKey) / sizeof(u64)>;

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

  WIREMILL_HD_INLINE void add(KeyWords key, const packet::Observation& observation, u64 record, u32 hash) {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = hash & mask;
    while (slots_[at] != empty && !has_key(groups_[slots_[at]], key)) at = (at + 1) & mask;
    u32 index = slots_[at];
    if (index == empty) {
      index = slots_[at] = static_cast<u32>(groups_.size());
      groups_.emplace_back() = {
          .key = std::bit_cast<packet::FlowKey>(key), .last_time = 0, .end = 0, .hash = hash};
      if (2 * groups_.size() > mask) grow();
    }
    Group& group = groups_[index];
    if (observation.time < group.last_time && (disordered_.empty() || disordered_.back() != index)) {
      disordered_.push_back(index);
    }
    group.last_time = observation.time;
    ++group.end;
    arrivals_[count_] = {.observation = observation, .record = record};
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
  void grow();

  WIREMILL_HD_INLINE static bool has_key(const Group& group, KeyWords key) {
    const auto own = std::bit_cast<KeyWords>(group.key);
    return ((own[0] ^ key[0]) | (own[1] ^ key[1]) | (own[2] ^ key[2]) | (own[3] ^ key[3]) |
            (own[4] ^ key[4]) | (own[5] ^ key[5])) == 0;
  }

  std::vector<u32> slots_;
  std::vector<Group> groups_;
  std::vector<u32> disordered_;  ///< Groups, with repeats.
  std::vector<Member> arrivals_;
  std::vector<u32> group_of_;
  std::vector<const Member*> grouped_;
  std::size_t count_ = 0;
};

}  // namespace wiremill::flow::cpu
