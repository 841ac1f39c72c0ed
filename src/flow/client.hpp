// Which side is the client, when no packet of the row proves it.
#pragma once

#include <atomic>

#include "packet/packet.hpp"

namespace wiremill::flow {

using packet::FlowKey;

inline constexpr u8 no_side = 2;

WIREMILL_HD inline bool is_service_port(u16 port) {
  switch (port) {
    case 21:
    case 22:
    case 23:
    case 25:
    case 53:
    case 69:
    case 80:
    case 88:
    case 110:
    case 111:
    case 123:
    case 135:
    case 139:
    case 143:
    case 161:
    case 162:
    case 179:
    case 389:
    case 443:
    case 445:
    case 465:
    case 502:
    case 514:
    case 554:
    case 587:
    case 636:
    case 853:
    case 873:
    case 993:
    case 995: return true;
    default: return false;
  }
}

/// The side with an unprivileged port, if the other has the port of a common service; otherwise no_side.
WIREMILL_HD inline u8 client_by_ports(const FlowKey& key) {
  constexpr u16 first_unprivileged = 1024;
  if (key.port(0) >= first_unprivileged && is_service_port(key.port(1))) return 0;
  if (key.port(1) >= first_unprivileged && is_service_port(key.port(0))) return 1;
  return no_side;
}

/// Remembers the clients of flows that timed out, so that a server that speaks first afterwards is not taken
/// for the client. Its size is fixed: each bucket keeps its newest entries, whatever order threads write in.
///
/// A view of zeroed memory. recall() and remember() must not run at the same time.
class ClientMemory {
 public:
  static constexpr std::size_t bucket_count = std::size_t{1} << 19;
  static constexpr std::size_t bucket_entries = 8;
  static constexpr std::size_t bytes = bucket_count * bucket_entries * sizeof(u64);

  /// Without memory, nothing is remembered.
  WIREMILL_HD explicit ClientMemory(u64* entries = nullptr) : entries_(entries) {}

  /// The client of the key's last flow, or no_side.
  [[nodiscard]] WIREMILL_HD u8 recall(const FlowKey& key) const {
    if (entries_ == nullptr) return no_side;
    const u64 hash = key.hash(0);
    const u64* bucket = bucket_of(hash);
    for (std::size_t at = 0; at < bucket_entries && bucket[at] != 0; ++at) {
      if (((bucket[at] ^ hash) & fingerprint_mask) == 0) return bucket[at] & 1;
    }
    return no_side;
  }

  WIREMILL_HD void remember(const FlowKey& key, u8 client, u64 round) const {
    const u64 hash = key.hash(0);
    u64* bucket = bucket_of(hash);
    u64 entry = (round + 1) << round_shift | (hash & fingerprint_mask) | client;
    for (std::size_t at = 0; at < bucket_entries && entry != 0; ++at) {
      entry = smaller(entry, raise_to(bucket[at], entry));
    }
  }

 private:
  static constexpr int round_shift = 32;
  static constexpr u64 fingerprint_mask = (u64{1} << round_shift) - 2;

  [[nodiscard]] WIREMILL_HD u64* bucket_of(u64 hash) const {
    return entries_ + (hash >> round_shift) % bucket_count * bucket_entries;
  }

  /// An atomic maximum that returns the old value.
  WIREMILL_HD static u64 raise_to(u64& entry, u64 value) {
#ifdef __CUDA_ARCH__
    return atomicMax(reinterpret_cast<unsigned long long*>(&entry), value);
#else
    const std::atomic_ref shared(entry);
    u64 old = shared.load(std::memory_order_relaxed);
    while (old < value && !shared.compare_exchange_weak(old, value, std::memory_order_relaxed)) {
    }
    return old;
#endif
  }

  u64* entries_;
};

}  // namespace wiremill::flow
