#pragma once

#include <array>
#include <mutex>

#include "core/memory.hpp"
#include "core/prefetch.hpp"
#include "flow/backend.hpp"

namespace wiremill::flow::cpu {

/// A round's packets. Each goes out to memory and comes back once, so an IPv4 packet is kept to one cache
/// line: the front halves of the addresses, which only IPv6 has, lie apart.
class Store final : public PacketStore {
 public:
  static constexpr u32 skipped_hash = 0;

  Store(MemoryPool& memory, std::size_t capacity, bool with_links)
      : block_(memory.allocate(capacity * (sizeof(Line) + sizeof(u32) + sizeof(Fronts) +
                                           (with_links ? sizeof(packet::LinkAddresses) : 0)))),
        lines_(reinterpret_cast<Line*>(block_.get())),
        fronts_(reinterpret_cast<Fronts*>(lines_ + capacity)),
        hashes_(reinterpret_cast<u32*>(fronts_ + capacity)),
        links_(with_links ? reinterpret_cast<packet::LinkAddresses*>(hashes_ + capacity) : nullptr) {}

  WIREMILL_HD_INLINE static u32 hash_of(const packet::FlowKey& key, u64 seed) {
    return larger(static_cast<u32>(key.hash(seed)), skipped_hash + 1);
  }

  [[nodiscard]] u32 hash_at(u32 position) const { return hashes_[position]; }

  /// By position; null unless the store was made with them.
  [[nodiscard]] packet::LinkAddresses* links() const { return links_; }

  void note(u32 position) { lines_[position].observation.traits |= packet::trait::noted; }

  void put_skipped(u32 position) { hashes_[position] = skipped_hash; }

  WIREMILL_HD_INLINE void put(u32 position, const packet::Packet& packet, u64 seed) {
    const packet::FlowKey& key = packet.key;
    prefetch_ahead(&lines_[position], 1024);
    prefetch_ahead(&hashes_[position], 128);
    hashes_[position] = hash_of(key, seed);
    lines_[position] = {.backs = {key.address[0].back, key.address[1].back},
                        .transport = key.transport,
                        .path = key.path,
                        .observation = packet.observation};
    if (key.ip_version() == 6) fronts_[position] = {key.address[0].front, key.address[1].front};
  }

  WIREMILL_HD_INLINE void prefetch(u32 position) const { prefetch_far(&lines_[position]); }

  [[nodiscard]] const packet::Observation& observation_at(u32 position) const {
    return lines_[position].observation;
  }

  [[nodiscard]] WIREMILL_HD_INLINE packet::FlowKey key_at(u32 position) const {
    const Line& line = lines_[position];
    packet::FlowKey key{
        .address = {{{.front = 0, .back = line.backs[0]}, {.front = 0, .back = line.backs[1]}}},
        .transport = line.transport,
        .path = line.path};
    if (key.ip_version() == 6) {
      key.address[0].front = fronts_[position][0];
      key.address[1].front = fronts_[position][1];
    }
    return key;
  }

  std::mutex findings_mutex;
  SkipCounts skipped{};
  std::vector<FragmentNote> fragments;

 private:
  struct alignas(cache_line_bytes) Line {
    std::array<u64, 2> backs;
    u64 transport;
    u64 path;
    packet::Observation observation;
  };
  using Fronts = std::array<u64, 2>;

  Block block_;
  Line* lines_;
  Fronts* fronts_;
  u32* hashes_;  ///< Apart, so that partitioning reads little memory.
  packet::LinkAddresses* links_;
};

}  // namespace wiremill::flow::cpu
