#include "flow/cuda/grouping.hpp"

#include <bit>

#include "core/cuda/launch.cuh"

namespace wiremill::flow::gpu {
namespace {

using cuda::launch;
using cuda::thread_index;

constexpr u32 vacant = ~0U;

/// Names each packet's key by the index of one packet that has it, so that sorting takes 20 bits and not 384.
/// Skipped packets get a name that sorts last.
__global__ void name_keys(RoundPackets packets, u64 seed, u32* table, u32 mask, u64* names, u32* indexes) {
  const auto index = static_cast<u32>(thread_index());
  if (index >= packets.count) return;
  indexes[index] = index;
  if (packets.at(index).observation.skip != packet::Skip::none) {
    names[index] = packets.count;
    return;
  }
  const packet::FlowKey key = packets.at(index).key;
  for (u32 at = key.hash(seed) & mask;; at = (at + 1) & mask) {
    // A plain read first, or the packets of one busy flow would queue up for the atomic.
    u32 owner = __ldcg(&table[at]);
    if (owner == vacant) owner = atomicCAS(&table[at], vacant, index);
    if (owner == vacant || packets.at(owner).key == key) {
      names[index] = owner == vacant ? index : owner;
      return;
    }
  }
}

/// Gathers the observations in sorted order. Notes under its name where each group begins.
__global__ void gather_observations(RoundPackets packets, const u64* names, const u32* order,
                                    Observation* observations, u32* begins, Grouping::Counts* counts) {
  const auto at = static_cast<u32>(thread_index());
  if (at >= packets.count || names[at] == packets.count) return;
  const Observation observation = packets.at(order[at]).observation;
  observations[at] = observation;
  if (at == 0 || names[at - 1] != names[at]) {
    begins[names[at]] = at;
  } else if (observation.time < packets.at(order[at - 1]).observation.time) {
    counts->disordered = 1;
  }
}

__global__ void list_groups(u32 count, const u64* names, const u32* begins, Range* groups,
                            Grouping::Counts* counts) {
  const auto at = static_cast<u32>(thread_index());
  if (at >= count || names[at] == count) return;
  const u64 next_name = at + 1 < count ? names[at + 1] : count;
  if (next_name == names[at]) return;
  groups[atomicAdd(&counts->groups, 1)] = {.begin = begins[names[at]], .end = at + 1};
  if (next_name == count) counts->packets = at + 1;
}

__global__ void mark_stretches(u32 count, const u64* names, const Observation* observations, u32* starts,
                               u64* times, u32* places) {
  const auto at = static_cast<u32>(thread_index());
  if (at >= count) return;
  const Nanoseconds time = observations[at].time;
  starts[at] =
      at != 0 && (names[at - 1] != names[at] || starts_stretch(observations[at - 1].time, time)) ? 1 : 0;
  times[at] = time;
  places[at] = at;
}

__global__ void key_by_stretch(u32 count, const u32* by_time, const u32* stretches, const u32* order,
                               u64* keys, u32* indexes) {
  const auto at = static_cast<u32>(thread_index());
  if (at >= count) return;
  keys[at] = stretches[by_time[at]];
  indexes[at] = order[by_time[at]];
}

__global__ void gather_again(RoundPackets packets, u32 count, const u32* order, Observation* observations) {
  if (thread_index() < count) observations[thread_index()] = packets.at(order[thread_index()]).observation;
}

int bits_for(u32 largest) { return static_cast<int>(std::bit_width(largest)); }

}  // namespace

Grouping::Grouping(cuda::DeviceMemory& memory, const cuda::Stream& stream, cuda::Primitives& primitives)
    : stream_(stream),
      primitives_(primitives),
      counts_(memory, 1),
      table_(memory),
      keys_(memory),
      sorted_keys_(memory),
      indexes_(memory),
      order_(memory),
      by_time_(memory),
      observations_(memory),
      groups_(memory) {}

Grouped Grouping::run(const RoundPackets& packets, u64 seed) {
  const u32 count = packets.count;
  const u32 table_size = std::bit_ceil(2 * count);
  u32* table = table_.ensure(table_size);
  u64* names = keys_.ensure(count);
  u64* sorted_names = sorted_keys_.ensure(count);
  u32* indexes = indexes_.ensure(count);
  u32* order = order_.ensure(count);
  Observation* observations = observations_.ensure(count);
  Range* groups = groups_.ensure(count);

  stream_.fill_bytes(table, 0xff, table_size);
  stream_.fill_bytes(counts_.get(), 0, 1);
  launch(stream_, count, name_keys, packets, seed, table, table_size - 1, names, indexes);
  primitives_.sort_pairs(names, sorted_names, indexes, order, count, bits_for(count));
  u32* begins = table;
  launch(stream_, count, gather_observations, packets, sorted_names, order, observations, begins,
         counts_.get());
  launch(stream_, count, list_groups, count, sorted_names, begins, groups, counts_.get());
  const Counts counts = report_.fetch(stream_, counts_.get());
  if (counts.disordered != 0) repair_order(packets, counts.packets);
  return {.packets = packets,
          .order = order,
          .observations = observations,
          .count = counts.packets,
          .groups = groups,
          .group_count = counts.groups};
}

/// Two stable sorts, by time and then by stretch, leave every group in the places that it had.
void Grouping::repair_order(const RoundPackets& packets, u32 count) {
  constexpr int time_bits = 63;
  u32* stretches = table_.get();
  u32* by_time = by_time_.ensure(count);
  launch(stream_, count, mark_stretches, count, sorted_keys_.get(), observations_.get(), stretches,
         keys_.get(), indexes_.get());
  primitives_.inclusive_sum(stretches, count);
  primitives_.sort_pairs(keys_.get(), sorted_keys_.get(), indexes_.get(), by_time, count, time_bits);
  launch(stream_, count, key_by_stretch, count, by_time, stretches, order_.get(), keys_.get(),
         indexes_.get());
  primitives_.sort_pairs(keys_.get(), sorted_keys_.get(), indexes_.get(), order_.get(), count,
                         bits_for(count));
  launch(stream_, count, gather_again, packets, count, order_.get(), observations_.get());
  stream_.wait();
}

}  // namespace wiremill::flow::gpu
