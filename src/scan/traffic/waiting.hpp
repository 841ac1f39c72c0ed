#pragma once

#include <map>
#include <memory>
#include <vector>

#include "scan/traffic/segment.hpp"

namespace wiremill::scanning {

/// A place up to which a stream has been given to chunks.
struct Cursor {
  static constexpr u32 no_chunk = ~0U;

  i64 next = 0;
  /// The last bytes of earlier rounds, in which a match may have begun.
  std::vector<u8> tail;
  /// How long the tail will be when this round ends.
  u32 tail_bytes = 0;
  /// The chunk of this round that the byte at `next` would extend.
  u32 chunk = no_chunk;
};

/// Copies of the stretches of a stream or a datagram that came before their turn. Where they overlap, the
/// first to arrive stays.
class Waiting {
 public:
  struct Held {
    std::vector<u8> bytes;
    /// Points into `bytes`, also after a move.
    Stretch stretch;
    /// Set if what follows these bytes was scanned as it came, and not kept.
    std::unique_ptr<Cursor> beyond;
  };

  /// Returns how many of its bytes were here already. Calls take(position, part, cursor) for each new part;
  /// the cursor is the one that stands there, or null.
  template <class Take>
  u32 add(i64 position, const Stretch& stretch, Take take) {
    const i64 end = position + stretch.length;
    u32 added = 0;
    auto next = held_.upper_bound(position);
    i64 from = next == held_.begin() ? position : larger(position, end_of(*std::prev(next)));
    while (from < end) {
      const i64 to = next == held_.end() ? end : smaller(end, next->first);
      if (from < to) {
        Cursor* const before = next == held_.begin() ? nullptr : std::prev(next)->second.beyond.get();
        take(from, stretch.cut(from - position, to - position),
             before != nullptr && before->next == from ? before : nullptr);
        added += to - from;
      }
      if (next == held_.end()) break;
      from = end_of(*next++);
    }
    return stretch.length - added;
  }

  u32 add(i64 position, const Stretch& stretch) {
    return add(position, stretch, [this](i64 at, const Stretch& part, Cursor*) { hold(at, part); });
  }

  /// For a part that add() has found to be new.
  Held& hold(i64 position, const Stretch& stretch) {
    Held& held = held_.try_emplace(held_.end(), position)->second;
    held.bytes.assign(stretch.bytes, stretch.bytes + stretch.captured);
    held.stretch = stretch;
    held.stretch.bytes = held.bytes.data();
    charge_ += held.bytes.size() + entry_charge;
    return held;
  }

  [[nodiscard]] bool empty() const { return held_.empty(); }
  [[nodiscard]] std::size_t size() const { return held_.size(); }
  [[nodiscard]] i64 first_position() const { return held_.begin()->first; }
  [[nodiscard]] const Stretch& first() const { return held_.begin()->second.stretch; }

  /// About the memory that it takes, without the cursors' tails.
  [[nodiscard]] std::size_t charge() const { return charge_; }

  template <class Visit>
  void for_each_cursor(Visit visit) {
    for (auto& [position, held] : held_) {
      if (held.beyond) visit(*held.beyond);
    }
  }

  Held pop() {
    Held held = std::move(held_.extract(held_.begin()).mapped());
    charge_ -= held.bytes.size() + entry_charge;
    return held;
  }

 private:
  using Map = std::map<i64, Held>;

  static constexpr std::size_t entry_charge = 192;

  static i64 end_of(const Map::value_type& entry) {
    return entry.second.beyond ? entry.second.beyond->next : entry.first + entry.second.stretch.length;
  }

  Map held_;
  std::size_t charge_ = 0;
};

}  // namespace wiremill::scanning
