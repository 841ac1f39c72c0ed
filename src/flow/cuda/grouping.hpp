#pragma once

#include "core/cuda/primitives.hpp"
#include "flow/round.hpp"
#include "packet/packet.hpp"

namespace wiremill::flow::gpu {

using packet::Observation;

/// The packets that were held back, followed by those of the round.
struct RoundPackets {
  const HeldPacket* held;
  u32 held_count;
  const packet::Packet* fresh;
  const packet::LinkAddresses* fresh_links;  ///< May be null.
  u32 count;                                 ///< Of both.
  u64 first_record;

  [[nodiscard]] WIREMILL_HD const packet::Packet& at(u32 index) const {
    return index < held_count ? held[index].packet : fresh[index - held_count];
  }

  [[nodiscard]] WIREMILL_HD u64 record(u32 index) const {
    return index < held_count ? held[index].record : first_record + (index - held_count);
  }

  [[nodiscard]] WIREMILL_HD packet::LinkAddresses link(u32 index) const {
    if (fresh_links == nullptr) return {};
    return index < held_count ? held[index].link : fresh_links[index - held_count];
  }
};

/// Places in Grouped::observations.
struct Range {
  u32 begin;
  u32 end;
};

/// A round's packets, without the skipped ones, by key and then by time as far as disorder is repaired.
struct Grouped {
  RoundPackets packets;
  const u32* order;  ///< For each place, the index in `packets`.
  const Observation* observations;
  u32 count;
  const Range* groups;  ///< One for each key, in no fixed order.
  u32 group_count;
};

class Grouping {
 public:
  Grouping(cuda::DeviceMemory& memory, const cuda::Stream& stream, cuda::Primitives& primitives);

  /// The result is valid until the next call, and ready for later work on the stream.
  Grouped run(const RoundPackets& packets, u64 seed);

  struct Counts {
    u32 packets;
    u32 groups;
    u32 disordered;
  };

 private:
  void repair_order(const RoundPackets& packets, u32 count);

  const cuda::Stream& stream_;
  cuda::Primitives& primitives_;
  cuda::DeviceArray<Counts> counts_;
  cuda::Mailbox<Counts> report_;
  cuda::DeviceArray<u32> table_;
  cuda::DeviceArray<u64> keys_;
  cuda::DeviceArray<u64> sorted_keys_;
  cuda::DeviceArray<u32> indexes_;
  cuda::DeviceArray<u32> order_;
  cuda::DeviceArray<u32> by_time_;
  cuda::DeviceArray<Observation> observations_;
  cuda::DeviceArray<Range> groups_;
};

}  // namespace wiremill::flow::gpu
