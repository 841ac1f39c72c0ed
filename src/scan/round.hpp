#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "packet/packet.hpp"
#include "wiremill/context.hpp"

namespace wiremill::scanning {

/// A file, a datagram, or a stretch of a pipe or of a TCP stream.
struct Item {
  u64 at = 0;  ///< In the round.
  u64 size = 0;
  u64 offset = 0;  ///< Of its first byte, in its file or stream.
  /// This many first bytes were scanned in an earlier round, so a match must end beyond them.
  u32 seen = 0;
  u32 input = 0;
};

/// Of a byte of traffic. The sender is the key's side 0.
struct Origin {
  /// Null outside traffic.
  const packet::FlowKey* key = nullptr;
  Nanoseconds time = no_time;
};

/// Items that are searched as one text, one right after the other. Matches that cross a border are dropped
/// afterwards, so a million small files cost the search no more than one large one.
class Round {
 public:
  virtual ~Round() = default;

  /// Safe on any thread. Not used if there are `bytes`.
  virtual void read(u64 /*at*/, std::span<u8> /*into*/) const {}

  /// How much of an item that was read proved to exist.
  [[nodiscard]] virtual u64 real_size(std::size_t item) const { return items[item].size; }

  [[nodiscard]] virtual Origin origin_of(std::size_t /*item*/, u64 /*byte*/) const { return {}; }

  /// Puts the item at the end.
  void add(Item item) {
    item.at = size;
    owned = size += item.size;
    items.push_back(item);
  }

  [[nodiscard]] std::size_t item_at(u64 at) const {
    return std::ranges::upper_bound(items, at, {}, &Item::at) - items.begin() - 1;
  }

  /// Calls visit(item, where in it, size) for each item's share of a stretch.
  template <class Visit>
  void split(u64 at, std::size_t bytes, Visit visit) const {
    const u64 end = at + bytes;
    for (std::size_t index = item_at(at); at < end; ++index) {
      const u64 from = at - items[index].at;
      const auto count = smaller<std::size_t>(end - at, items[index].size - from);
      visit(index, from, count);
      at += count;
    }
  }

  /// None is empty.
  std::vector<Item> items;
  u64 size = 0;
  /// Matches that start from here on are left to the next round.
  u64 owned = 0;
  /// If the text lies in memory as it is.
  const u8* bytes = nullptr;
  Device place = Device::cpu;
};

/// Gives nothing at the end.
using NextRound = std::function<std::shared_ptr<const Round>()>;

}  // namespace wiremill::scanning
