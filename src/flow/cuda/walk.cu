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
                    .record = grouped.packets.record(grouped.order[at]),
                    .link = grouped.packets.link(grouped.order[at])};
    ++held.packet.observation.rounds_held;
    output.held[first + (at - ready)] = held;
  }
  return ready;
}

/// A slot for the row that the packet at `at` opens.
__device__ u32 allocate_row(const Grouped& grouped, const TableView& table, u32 at) {
  const u32 slot = allocate_slot(table);
  const packet::Packet& first = grouped.packets.at(grouped.order[at]);
  table.flows.at(slot).identity =
      Identity::opened_by(first.key, first.observation, grouped.packets.record(grouped.order[at]));
  return slot;
}

__device__ Lifecycle first_lifecycle(const packet::Packet& first, const TableView& table,
                                     const Rules& rules) {
  const u8 client = guess_client(first.key, first.observation, table.clients, rules.convention);
  return Lifecycle::opened_by(first.observation, first.key.protocol(), client, rules.convention);
}

__device__ void report_if_noted(const Grouped& grouped, u32 at, const Flow& flow, const WalkOutput& output) {
  if (!grouped.observations[at].has(packet::trait::noted)) return;
  output.noted[atomicAdd(&output.counts->noted, 1)] = {.first_record = flow.identity.first_record,
                                                       .record = grouped.packets.record(grouped.order[at])};
}

/// The parts of a Lifecycle that routine packets change, kept in registers.
struct Pace {
  Nanoseconds last;
  u32 packets;
  u32 side_0_next;
  u32 side_1_next;
};

/// 32 consecutive packets, one in each lane.
class Batch {
 public:
  __device__ explicit Batch(Observation mine)
      : mine_(mine),
        side_0_lanes_(__ballot_sync(
            all_lanes, static_cast<int>(all_of(Lifecycle::carries_sequence(mine), mine.side == 0)))),
        side_1_lanes_(__ballot_sync(
            all_lanes, static_cast<int>(all_of(Lifecycle::carries_sequence(mine), mine.side == 1)))) {}

  /// Whether this lane's packet is routine, if `pace` holds before lane `from` and those between are routine.
  __device__ __forceinline__ bool is_routine(const Lifecycle& life, const Pace& pace, u32 from,
                                             const Rules& rules) const {
    const u32 lane = lane_index();
    const u32 earlier = lanes_below(lane) & ~lanes_below(from);
    const bool side_0 = mine_.side == 0;
    const u32 next = sequence_after((side_0 ? side_0_lanes_ : side_1_lanes_) & earlier,
                                    side_0 ? pace.side_0_next : pace.side_1_next);
    const Nanoseconds time_before = __shfl_up_sync(all_lanes, mine_.time, 1);
    return life.is_routine(mine_, lane == from ? pace.last : time_before, pace.packets + (lane - from), next,
                           rules);
  }

  /// Skips the routine lanes from `from` to before `stop`.
  __device__ __forceinline__ Pace pace_after(const Pace& pace, u32 from, u32 stop) const {
    const u32 skipped = lanes_below(stop) & ~lanes_below(from);
    return {.last = __shfl_sync(all_lanes, mine_.time, static_cast<int>(stop - 1)),
            .packets = pace.packets + (stop - from),
            .side_0_next = sequence_after(side_0_lanes_ & skipped, pace.side_0_next),
            .side_1_next = sequence_after(side_1_lanes_ & skipped, pace.side_1_next)};
  }

 private:
  /// Where the segment in the last of `lanes` ends.
  __device__ __forceinline__ u32 sequence_after(u32 lanes, u32 otherwise) const {
    const u32 end = __shfl_sync(all_lanes, mine_.sequence + mine_.payload_bytes, highest_lane(lanes));
    return lanes != 0 ? end : otherwise;
  }

  Observation mine_;
  // The lanes whose packets carry sequence numbers.
  u32 side_0_lanes_;
  u32 side_1_lanes_;
};

class KeyWalk {
 public:
  __device__ KeyWalk(const Grouped& grouped, const TableView& table, const Rules& rules,
                     const WalkOutput& output, Lifecycle& life)
      : grouped_(grouped), table_(table), rules_(rules), output_(output), life_(life) {}

  __device__ void run(Range packets, u32 entry) {
    const packet::Packet& first = grouped_.packets.at(grouped_.order[packets.begin]);
    if (entry == no_entry) {
      life_ = first_lifecycle(first, table_, rules_);
      open_row(packets.begin, packets.begin);
    } else {
      const u32 slot = table_.entries[entry].slot;
      life_ = table_.flows.at(slot).life;
      segment_ = {.begin = packets.begin, .end = 0, .slot = slot, .packets_before = life_.packets};
    }
    load_pace();
    const auto load = [&](u32 at) {
      return Batch(grouped_.observations[smaller(at + lane_index(), packets.end - 1)]);
    };
    for (u32 at = packets.begin; at < packets.end;) {
      const u32 skipped = packets.end - at >= stride_packets ? skip_stride(at, packets.end) : 0;
      at += skipped;
      if (skipped == stride_packets) continue;
      // Where even the first batch was not routine, trying again at once would be wasted.
      const u32 end = smaller(packets.end, at + (skipped == 0 ? stride_packets : warp_threads));
      for (; at < end; at += warp_threads) walk_batch(load(at), at, smaller(warp_threads, end - at));
    }
    store_pace();
    close_segment(packets.end);
    if (lane_index() != 0) return;
    if (entry != no_entry) {
      table_.entries[entry].slot = segment_.slot;
      return;
    }
    insert_key(table_, first.key, segment_.slot);
  }

 private:
  static constexpr u32 stride_packets = 8 * warp_threads;

  /// Skips the leading routine batches of a long run, and returns their packets. The batches do not wait for
  /// each other's verdicts, which is what limits walk_batch.
  __device__ __forceinline__ u32 skip_stride(u32 begin, u32 key_end) {
    Pace pace = pace_;
    u32 skipped = 0;
#pragma unroll
    for (u32 offset = 0; offset < stride_packets; offset += warp_threads) {
      const u32 at = begin + offset + lane_index();
      const Observation* later = grouped_.observations + smaller(at + stride_packets, key_end - 1);
      asm volatile("prefetch.global.L1 [%0];" ::"l"(__cvta_generic_to_global(later)));
      const Batch batch(grouped_.observations[at]);
      const bool routine =
          __all_sync(all_lanes, static_cast<int>(batch.is_routine(life_, pace, 0, rules_))) != 0;
      pace = batch.pace_after(pace, 0, warp_threads);
      if (all_of(routine, skipped == offset)) {
        skipped += warp_threads;
        pace_ = pace;
      }
    }
    return skipped;
  }

  __device__ __forceinline__ void walk_batch(const Batch& batch, u32 begin, u32 count) {
    for (u32 from = 0; from < count;) {
      const bool routine = batch.is_routine(life_, pace_, from, rules_);
      const u32 stop = first_lane_where(lane_index() >= from && (lane_index() >= count || !routine));
      if (stop > from) pace_ = batch.pace_after(pace_, from, stop);
      if (stop < count) {
        store_pace();
        take(begin + stop);
        load_pace();
      }
      from = stop + 1;
    }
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
      end_row(at, cause);
      life_ = life_.successor(cause, packet);
      open_row(at, at);
    }
    const Arrival arrival = life_.advance(packet);
    if (life_.muted) return;
    if (lane_index() == 0) {
      if (arrival != Arrival::ordinary) output_.arrivals[at] = arrival;
      report_if_noted(grouped_, at, table_.flows.at(segment_.slot), output_);
    }
    if (life_.is_due_early(rules_)) {
      end_row(at + 1, EndReason::early);
      life_ = life_.muted_copy();
      open_row(at, at + 1);
    }
  }

  __device__ void open_row(u32 opener, u32 begin) {
    const u32 slot = lane_index() == 0 ? allocate_row(grouped_, table_, opener) : 0;
    segment_ = {.begin = begin, .end = 0, .slot = __shfl_sync(all_lanes, slot, 0), .packets_before = 0};
  }

  __device__ void end_row(u32 end, EndReason cause) {
    close_segment(end);
    if (lane_index() == 0) finish_row(table_, segment_.slot, cause, rules_);
  }

  __device__ void close_segment(u32 end) {
    segment_.end = end;
    __syncwarp();  // Every lane has read the row's old lifecycle.
    if (lane_index() == 0) table_.flows.at(segment_.slot).life = life_;
    if (end == segment_.begin || life_.muted) return;
    if (lane_index() == 0) output_.segments[atomicAdd(&output_.counts->segments, 1)] = segment_;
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

/// In place of an entry: the key needs no walk.
constexpr u32 already_taken = no_entry - 1;

/// A new key with one packet takes a thread and not a warp. In a scan, all are.
__global__ void open_lone_keys(Grouped grouped, TableView table, Round round, u32* entries,
                               WalkOutput output) {
  if (thread_index() >= grouped.group_count || entries[thread_index()] != no_entry) return;
  const Range group = grouped.groups[thread_index()];
  if (group.end - group.begin != 1 || round.rules.early_packets == 1) return;
  const packet::Packet& first = grouped.packets.at(grouped.order[group.begin]);
  const auto& [key, packet] = first;
  if (Round::must_wait(packet, packet.time, round.horizon(packet.time))) return;
  const u32 slot = allocate_row(grouped, table, group.begin);
  Lifecycle life = first_lifecycle(first, table, round.rules);
  output.arrivals[group.begin] = life.advance(packet);
  table.flows.at(slot).life = life;
  output.segments[atomicAdd(&output.counts->segments, 1)] = {
      .begin = group.begin, .end = group.end, .slot = slot, .packets_before = 0};
  report_if_noted(grouped, group.begin, table.flows.at(slot), output);
  insert_key(table, key, slot);
  entries[thread_index()] = already_taken;
}

__global__ void walk(Grouped grouped, TableView table, Round round, const u32* entries, WalkOutput output) {
  const std::size_t index = thread_index() / warp_threads;
  if (index >= grouped.group_count || entries[index] == already_taken) return;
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
  launch(stream, grouped.group_count, open_lone_keys, grouped, table, round, entries, output);
  launch(stream, std::size_t{grouped.group_count} * warp_threads, walk, grouped, table, round, entries,
         output);
}

}  // namespace wiremill::flow::gpu
