// One warp walks each key. Its lanes test 32 packets at once for being routine and skip those; all lanes then
// take the first other packet through the Lifecycle together, so each keeps an equal copy of it.
#include "core/cuda/launch.cuh"
#include "flow/cuda/flow_table.cuh"
#include "flow/cuda/segments.hpp"

namespace wiremill::flow::gpu {
namespace {

using cuda::all_lanes;
using cuda::lane_index;
using cuda::launch;
using cuda::thread_index;
using cuda::warp_threads;

__device__ u32 lanes_below(u32 lane) { return lane >= warp_threads ? all_lanes : (1U << lane) - 1; }
__device__ int highest_lane(u32 lanes) { return 31 - __clz(static_cast<int>(lanes | 1)); }

/// The lowest lane for which `condition` holds, or warp_threads.
__device__ u32 first_lane_where(bool condition) {
  return __clz(static_cast<int>(__brev(__ballot_sync(all_lanes, static_cast<int>(condition)))));
}

/// Moves the packets that must wait to the held list, and returns the end of the others.
__device__ u32 hold_back(const Grouped& grouped, Range group, const Round& round, const WalkOutput& output) {
  const Observation* packets = grouped.observations;
  const Nanoseconds horizon = round.horizon(packets[group.end - 1].time);
  u32 ready = group.end;
  for (u32 waiting = warp_threads; waiting == warp_threads; ready -= waiting) {
    const u32 at = ready - 1 - lane_index();
    waiting = first_lane_where(
        lane_index() >= ready - group.begin ||
        !Round::must_wait(packets[at], packets[smaller(at + 1, group.end - 1)].time, horizon));
  }
  if (ready == group.end) return ready;
  const u32 first =
      __shfl_sync(all_lanes, lane_index() == 0 ? atomicAdd(&output.counts->held, group.end - ready) : 0, 0);
  for (u32 at = ready + lane_index(); at < group.end; at += warp_threads) {
    HeldPacket held{.packet = grouped.packets.at(grouped.order[at]),
                    .record = grouped.packets.record(grouped.order[at])};
    ++held.packet.observation.rounds_held;
    output.held[first + (at - ready)] = held;
  }
  return ready;
}

/// The parts of a Lifecycle that routine packets change, kept in registers.
struct Pace {
  Nanoseconds last;
  u32 packets;
  u32 side_0_next;
  u32 side_1_next;
};

class KeyWalk {
 public:
  __device__ KeyWalk(const Grouped& grouped, const TableView& table, const Rules& rules,
                     const WalkOutput& output, Lifecycle& life)
      : grouped_(grouped), table_(table), rules_(rules), output_(output), life_(life) {}

  __device__ void run(Range packets, u32 entry) {
    const packet::Packet& first = grouped_.packets.at(grouped_.order[packets.begin]);
    if (entry == no_entry) {
      life_ = first_lifecycle(first.key, first.observation, table_.clients);
      open_row(packets.begin);
    } else {
      segment_ = {.begin = packets.begin, .end = 0, .slot = table_.entries[entry].slot, .opens_row = false};
      life_ = table_.flows.at(segment_.slot).life;
    }
    load_pace();
    // Each batch is loaded while the one before it is walked.
    const auto load = [&](u32 at) {
      return grouped_.observations[smaller(at + lane_index(), packets.end - 1)];
    };
    Observation next = load(packets.begin);
    for (u32 at = packets.begin; at < packets.end; at += warp_threads) {
      const Observation mine = next;
      next = load(at + warp_threads);
      if (const u32 later = at + 8 * warp_threads + lane_index(); later < packets.end) {
        asm volatile(
            "prefetch.global.L1 [%0];" ::"l"(__cvta_generic_to_global(grouped_.observations + later)));
      }
      walk_batch(mine, at, smaller(warp_threads, packets.end - at));
    }
    store_pace();
    close_segment(packets.end);
    if (lane_index() != 0) return;
    if (entry != no_entry) {
      table_.entries[entry].slot = segment_.slot;
      return;
    }
    insert_entry(table_.entries, table_.mask,
                 {.hash = static_cast<u32>(first.key.hash(table_.seed)), .slot = segment_.slot});
    atomicAdd(&table_.counts->inserted, 1);
  }

 private:
  __device__ __forceinline__ void walk_batch(const Observation& mine, u32 begin, u32 count) {
    const u32 lane = lane_index();
    const bool carries = Lifecycle::carries_sequence(mine);
    const u32 side_0_lanes = __ballot_sync(all_lanes, static_cast<int>(carries && mine.side == 0));
    const u32 side_1_lanes = __ballot_sync(all_lanes, static_cast<int>(carries && mine.side == 1));
    const u32 my_end = mine.sequence + mine.payload_bytes;
    const Nanoseconds time_before = __shfl_up_sync(all_lanes, mine.time, 1);

    for (u32 from = 0; from < count;) {
      // Each lane supposes that those between `from` and itself are routine.
      const u32 earlier =
          (mine.side == 0 ? side_0_lanes : side_1_lanes) & lanes_below(lane) & ~lanes_below(from);
      const u32 earlier_end = __shfl_sync(all_lanes, my_end, highest_lane(earlier));
      const u32 my_side_next = mine.side == 0 ? pace_.side_0_next : pace_.side_1_next;
      const bool routine =
          life_.is_routine(mine, lane == from ? pace_.last : time_before, pace_.packets + (lane - from),
                           earlier != 0 ? earlier_end : my_side_next, rules_);
      const u32 stop = first_lane_where(lane >= from && (lane >= count || !routine));
      if (stop > from) {
        const u32 skipped = lanes_below(stop) & ~lanes_below(from);
        pace_.last = __shfl_sync(all_lanes, mine.time, static_cast<int>(stop - 1));
        pace_.packets += stop - from;
        extend(pace_.side_0_next, side_0_lanes & skipped, my_end);
        extend(pace_.side_1_next, side_1_lanes & skipped, my_end);
      }
      if (stop < count) {
        store_pace();
        take(begin + stop);
        load_pace();
      }
      from = stop + 1;
    }
  }

  __device__ static void extend(u32& next, u32 lanes, u32 my_end) {
    const u32 end = __shfl_sync(all_lanes, my_end, highest_lane(lanes));
    if (lanes != 0) next = end;
  }

  __device__ void load_pace() {
    pace_ = {.last = life_.last,
             .packets = life_.packets,
             .side_0_next = life_.sequence[0].next(),
             .side_1_next = life_.sequence[1].next()};
  }

  __device__ void store_pace() {
    life_.last = pace_.last;
    life_.packets = pace_.packets;
    life_.sequence[0].extend_to(pace_.side_0_next);
    life_.sequence[1].extend_to(pace_.side_1_next);
  }

  __device__ void take(u32 at) {
    const Observation packet = grouped_.observations[at];
    if (const EndReason cause = life_.boundary(packet, rules_); cause != EndReason::none) {
      close_segment(at);
      if (lane_index() == 0) finish_row(table_, segment_.slot, cause);
      life_ = life_.successor(cause, packet);
      open_row(at);
    }
    const Arrival arrival = life_.advance(packet);
    if (lane_index() == 0 && arrival != Arrival::ordinary) output_.arrivals[at] = arrival;
  }

  __device__ void open_row(u32 at) {
    u32 slot = 0;
    if (lane_index() == 0) {
      slot = allocate_slot(table_);
      const packet::Packet& first = grouped_.packets.at(grouped_.order[at]);
      table_.flows.at(slot).identity =
          Identity::opened_by(first.key, first.observation, grouped_.packets.record(grouped_.order[at]));
    }
    segment_ = {.begin = at, .end = 0, .slot = __shfl_sync(all_lanes, slot, 0), .opens_row = true};
  }

  __device__ void close_segment(u32 end) {
    segment_.end = end;
    if (end == segment_.begin) return;
    __syncwarp();  // Every lane has read the row's old lifecycle.
    if (lane_index() == 0) {
      table_.flows.at(segment_.slot).life = life_;
      output_.segments[atomicAdd(&output_.counts->segments, 1)] = segment_;
    }
    for (u32 tile = segment_.begin / tile_packets + 1 + lane_index(); tile * tile_packets < end;
         tile += warp_threads) {
      output_.crossing[tile] = segment_;
    }
  }

  const Grouped& grouped_;
  const TableView& table_;
  const Rules& rules_;
  const WalkOutput& output_;
  Lifecycle& life_;  ///< Apart, because its arrays would drag the other members out of registers.
  Pace pace_{};
  Segment segment_{};
};

__global__ void find_keys(Grouped grouped, TableView table, u32* entries) {
  if (thread_index() >= grouped.group_count) return;
  const u32 first = grouped.order[grouped.groups[thread_index()].begin];
  entries[thread_index()] = find_entry(table, grouped.packets.at(first).key);
}

__global__ void walk(Grouped grouped, TableView table, Round round, const u32* entries, WalkOutput output) {
  const std::size_t index = thread_index() / warp_threads;
  if (index >= grouped.group_count) return;
  const Range group = grouped.groups[index];
  const u32 ready = hold_back(grouped, group, round, output);
  if (ready == group.begin) return;
  Lifecycle life;
  KeyWalk(grouped, table, round.rules, output, life)
      .run({.begin = group.begin, .end = ready}, entries[index]);
}

}  // namespace

void walk_keys(const cuda::Stream& stream, const Grouped& grouped, const TableView& table, const Round& round,
               u32* entries, const WalkOutput& output) {
  launch(stream, grouped.group_count, find_keys, grouped, table, entries);
  launch(stream, std::size_t{grouped.group_count} * warp_threads, walk, grouped, table, round, entries,
         output);
}

}  // namespace wiremill::flow::gpu
