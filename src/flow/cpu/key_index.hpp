#pragma once

#include <bit>
#include <utility>
#include <vector>

#include "core/portable.hpp"

namespace wiremill::flow::cpu {

/// A hash table from keys to the numbers of their open rows. The keys themselves stay in the rows.
class KeyIndex {
 public:
  static constexpr u32 vacant = ~0U;

  struct Entry {
    u32 hash = 0;
    u32 row = vacant;
  };

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const Entry& first_entry_for(u32 hash) const { return entries_[hash & mask()]; }

  /// The entry whose row satisfies has_key, or the vacant one where it belongs.
  template <class HasKey>
  Entry& find(u32 hash, HasKey has_key) {
    for (std::size_t at = hash & mask();; at = (at + 1) & mask()) {
      Entry& entry = entries_[at];
      if (entry.row == vacant || (entry.hash == hash && has_key(entry.row))) return entry;
    }
  }

  /// Takes an entry that find() returned.
  void set(Entry& entry, u32 hash, u32 row) {
    if (entry.row == vacant) ++size_;
    entry = {.hash = hash, .row = row};
  }

  /// Makes room for this many more keys.
  void reserve(std::size_t more) {
    const std::size_t needed = std::bit_ceil(2 * (size_ + more));
    if (needed <= entries_.size()) return;
    for (const Entry entry : std::exchange(entries_, std::vector<Entry>(needed))) {
      if (entry.row != vacant) find(entry.hash, [](u32) { return false; }) = entry;
    }
  }

  void erase(u32 hash, u32 row) {
    std::size_t hole = &find(hash, [row](u32 other) { return other == row; }) - entries_.data();
    // Entries that had to pass this one move up, so that no search stops short of them.
    for (std::size_t at = (hole + 1) & mask(); entries_[at].row != vacant; at = (at + 1) & mask()) {
      if (((at - entries_[at].hash) & mask()) >= ((at - hole) & mask()))
        entries_[std::exchange(hole, at)] = entries_[at];
    }
    entries_[hole] = {};
    --size_;
  }

 private:
  [[nodiscard]] std::size_t mask() const { return entries_.size() - 1; }

  std::vector<Entry> entries_;
  std::size_t size_ = 0;
};

}  // namespace wiremill::flow::cpu
