// The key of a group as words that compare as its cells do.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/prefetch.hpp"
#include "wiremill/table.hpp"

namespace wiremill::quantile {

using KeyWords = std::span<const u64>;

/// The first word of a key within windows.
constexpr u64 word_of_pane(i64 pane) {
  return static_cast<u64>(pane) ^ u64 { 1 } << 63;
}
constexpr i64 pane_of_key(KeyWords key) { return static_cast<i64>(key[0] ^ u64{1} << 63); }

/// Text that is a whole number sorts as one, before other text. Nulls come last.
void append_text_key(std::string_view text, std::vector<u64>& words);
void append_null_key(std::vector<u64>& words);

/// The keys of many rows, made one column at a time.
class RowKeys {
 public:
  /// `panes` is empty, or has an item for each row.
  void make(const Table& table, std::span<const std::size_t> columns, std::size_t first, std::size_t rows,
            std::span<const i64> panes);

  [[nodiscard]] KeyWords operator[](std::size_t row) const {
    return {&words_[starts_[row]], &words_[ends_[row]]};
  }

 private:
  std::vector<u64> words_;
  std::vector<std::size_t> starts_;
  std::vector<std::size_t> ends_;
};

/// Takes one cell off the front of a key: its bytes as a column holds them, or false for null.
bool take_key_cell(KeyWords& key, const Field& field, std::string& bytes);

/// Numbers keys in the order in which they first come.
class KeyTable {
 public:
  static u64 hash_of(KeyWords key, u64 seed) {
    for (const u64 word : key) seed = mix(seed ^ word, 0x9e37'79b9'7f4a'7c15);
    return mix(seed, 0xd6e8'feb8'6659'fd93);
  }

  [[nodiscard]] u32 size() const { return static_cast<u32>(hashes_.size()); }
  [[nodiscard]] KeyWords key(u32 number) const { return key_at(records_[number]); }
  [[nodiscard]] u64 hash(u32 number) const { return hashes_[number]; }

  /// A look-up misses the cache twice, so these are called one after the other, well before it.
  void prefetch_slot(u64 hash) const { prefetch(slots_[hash & (slots_.size() - 1)]); }
  void prefetch_key(u64 hash) const { prefetch(words_[slots_[hash & (slots_.size() - 1)].record]); }

  u32 intern(KeyWords wanted, u64 hash) {
    for (std::size_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.record == 0) return insert(slot, wanted, hash);
      if (slot.tag == tag_of(hash) && are_equal(key_at(slot.record), wanted))
        return words_[slot.record] >> 32;
    }
  }

  /// Keeps the memory.
  void clear();

 private:
  struct Slot {
    u32 tag = 0;
    /// Where the key's record starts in words_; 0 if the slot is vacant.
    u32 record = 0;
  };

  static u32 tag_of(u64 hash) { return static_cast<u32>(hash >> 26); }

  /// Keys are too short to be worth a call to memcmp.
  static bool are_equal(KeyWords a, KeyWords b) {
    return std::ranges::equal(a, b, [](u64 x, u64 y) { return x == y; });
  }

  [[nodiscard]] KeyWords key_at(u32 record) const {
    return {words_.data() + record + 1, static_cast<u32>(words_[record])};
  }
  u32 insert(Slot& slot, KeyWords key, u64 hash);

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  /// A record is a word with the key's number and size, and then the key.
  std::vector<u64> words_{0};
  std::vector<u32> records_;
  std::vector<u64> hashes_;
};

}  // namespace wiremill::quantile
