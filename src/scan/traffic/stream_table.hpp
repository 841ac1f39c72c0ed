#pragma once

#include <algorithm>
#include <bit>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/prefetch.hpp"
#include "scan/traffic/waiting.hpp"

namespace wiremill::scanning {

/// One direction of a TCP connection. Positions are sequence numbers that do not wrap.
struct Stream {
  static constexpr u64 no_order = ~u64{0};

  packet::FlowKey key;
  /// Of the stream's first byte, once it `has_origin`.
  i64 origin = 0;
  /// Everything before it has been given to a chunk, or given up.
  Cursor front;
  /// The end of the furthest segment.
  i64 furthest = 0;
  u64 last_record = 0;
  Nanoseconds last_time = 0;
  std::unique_ptr<Waiting> waiting;
  /// Of its chunks in this round, if it has any.
  u64 order = no_order;
  /// The first sequence number after a SYN that came while the stream was alive.
  std::optional<u32> rival;
  bool has_syn = false;
  bool has_origin = false;
  bool has_ended = false;

  [[nodiscard]] i64 position_of(u32 sequence) const {
    return furthest + static_cast<i32>(sequence - static_cast<u32>(furthest));
  }
};

/// Streams by key. They are only removed in bulk, which keeps the index simple.
class StreamTable {
 public:
  explicit StreamTable(u64 seed) : seed_(seed) {}

  [[nodiscard]] u32 hash_of(const packet::FlowKey& key) const { return static_cast<u32>(key.hash(seed_)); }
  __attribute__((always_inline)) void prefetch_slot(u32 hash) const { prefetch(slots_[hash & mask()]); }
  __attribute__((always_inline)) void prefetch_stream(u32 hash) const {
    if (const Slot slot = slots_[hash & mask()]; slot.hash == hash && slot.stream != 0)
      prefetch(streams[slot.stream - 1]);
  }

  /// A stream stays in place until the next is added.
  Stream* find(const packet::FlowKey& key, u32 hash) {
    for (std::size_t at = hash; slots_[at & mask()].stream != 0; ++at) {
      const Slot slot = slots_[at & mask()];
      if (slot.hash == hash && streams[slot.stream - 1].key == key) return &streams[slot.stream - 1];
    }
    return nullptr;
  }

  Stream& add(const packet::FlowKey& key, u32 hash) {
    streams.push_back({.key = key});
    if (2 * streams.size() > slots_.size()) {
      for (const Slot slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
        if (slot.stream != 0) insert(slot);
      }
    }
    insert({.hash = hash, .stream = static_cast<u32>(streams.size())});
    return streams.back();
  }

  template <class Condition>
  void remove_if(Condition condition) {
    std::erase_if(streams, condition);
    std::ranges::fill(slots_, Slot{});
    for (u32 number = 0; const Stream& stream : streams)
      insert({.hash = hash_of(stream.key), .stream = ++number});
  }

  std::vector<Stream> streams;

 private:
  struct Slot {
    u32 hash = 0;
    /// Counted from 1.
    u32 stream = 0;
  };

  [[nodiscard]] std::size_t mask() const { return slots_.size() - 1; }

  void insert(Slot slot) {
    std::size_t at = slot.hash;
    while (slots_[at & mask()].stream != 0) ++at;
    slots_[at & mask()] = slot;
  }

  u64 seed_;
  std::vector<Slot> slots_ = std::vector<Slot>(8);
};

}  // namespace wiremill::scanning
