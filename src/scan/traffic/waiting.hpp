#pragma once

#include <map>
#include <vector>

#include "scan/traffic/segment.hpp"

namespace wiremill::scanning {

/// Copies of the stretches of a stream or a datagram that came before their turn. Where they overlap, the
/// first to arrive stays.
class Waiting {
 public:
  struct Held {
    std::vector<u8> bytes;
    /// Points into `bytes`, also after a move.
    Stretch stretch;
  };

  /// Returns how many of its bytes were here already.
  u32 add(i64 position, const Stretch& stretch) {
    const i64 end = position + stretch.length;
    u32 added = 0;
    auto next = held_.upper_bound(position);
    i64 from = next == held_.begin() ? position : larger(position, end_of(*std::prev(next)));
    while (from < end) {
      const i64 to = next == held_.end() ? end : smaller(end, next->first);
      if (from < to) {
        hold(next, from, stretch.cut(from - position, to - position));
        added += to - from;
      }
      if (next == held_.end()) break;
      from = end_of(*next++);
    }
    return stretch.length - added;
  }

  [[nodiscard]] bool empty() const { return held_.empty(); }
  [[nodiscard]] std::size_t size() const { return held_.size(); }
  [[nodiscard]] i64 first_position() const { return held_.begin()->first; }
  [[nodiscard]] const Stretch& first() const { return held_.begin()->second.stretch; }

  /// About the memory that it takes.
  [[nodiscard]] std::size_t charge() const { return charge_; }

  Held pop() {
    Held held = std::move(held_.extract(held_.begin()).mapped());
    charge_ -= held.bytes.size() + entry_charge;
    return held;
  }

 private:
  using Map = std::map<i64, Held>;

  static constexpr std::size_t entry_charge = 128;

  static i64 end_of(const Map::value_type& entry) { return entry.first + entry.second.stretch.length; }

  void hold(Map::iterator hint, i64 position, const Stretch& stretch) {
    Held& held = held_.try_emplace(hint, position)->second;
    held.bytes.assign(stretch.bytes, stretch.bytes + stretch.captured);
    held.stretch = stretch;
    held.stretch.bytes = held.bytes.data();
    charge_ += held.bytes.size() + entry_charge;
  }

  Map held_;
  std::size_t charge_ = 0;
};

}  // namespace wiremill::scanning
