// One thread adds up the start of each segment, and one each further tile of it. A tree then joins the tiles.
#include "core/cuda/launch.cuh"
#include "flow/cuda/segments.hpp"

namespace wiremill::flow::gpu {
namespace {

using cuda::launch;
using cuda::thread_index;

constexpr u32 tree_fan_in = 8;

/// Adds the packets from `begin` to the end of the segment or of the tile.
__device__ void add_within_tile(Statistics& statistics, const Observation* packets, const Arrival* arrivals,
                                u32 begin, u32 segment_end, u8 work) {
  const u32 end = smaller(segment_end, (begin / tile_packets + 1) * tile_packets);
  for (u32 at = begin; at < end; ++at) {
    const Observation packet = packets[at];
    statistics.add(packet, arrivals[at], work);
  }
}

/// The first `tiles` threads take tiles, and the rest segments.
__global__ void add_packets(const Observation* packets, WalkOutput walked, u32 tiles, FlowSlots flows,
                            u8 work, Statistics* partials) {
  const auto index = static_cast<u32>(thread_index());
  const bool takes_tile = index < tiles;
  if (!takes_tile && index - tiles >= walked.counts->segments) return;
  const Segment segment = takes_tile ? walked.crossing[index] : walked.segments[index - tiles];
  if (segment.end == 0) return;
  Statistics& home = takes_tile ? partials[index] : flows.at(segment.slot).statistics;
  Statistics statistics;
  if (!takes_tile && segment.packets_before != 0) statistics = home;
  add_within_tile(statistics, packets, walked.arrivals, takes_tile ? index * tile_packets : segment.begin,
                  segment.end, work);
  home = statistics;
}

__device__ u32 first_crossed_tile(const Segment& segment) { return segment.begin / tile_packets + 1; }

__global__ void join_tiles(const Segment* crossing, u32 tiles, u32 stride, Statistics* partials) {
  const auto tile = static_cast<u32>(thread_index());
  if (tile >= tiles) return;
  const Segment segment = crossing[tile];
  if (segment.end == 0 || (tile - first_crossed_tile(segment)) % (stride * tree_fan_in) != 0) return;
  const auto end = smaller<u32>(divide_up(segment.end, tile_packets), tile + stride * tree_fan_in);
  if (tile + stride >= end) return;
  Statistics statistics = partials[tile];
  for (u32 later = tile + stride; later < end; later += stride) statistics.append(partials[later]);
  partials[tile] = statistics;
}

__global__ void join_to_rows(const Segment* crossing, u32 tiles, const Statistics* partials,
                             FlowSlots flows) {
  const auto tile = static_cast<u32>(thread_index());
  if (tile >= tiles) return;
  const Segment segment = crossing[tile];
  if (segment.end == 0 || tile != first_crossed_tile(segment)) return;
  Statistics statistics = flows.at(segment.slot).statistics;
  statistics.append(partials[tile]);
  flows.at(segment.slot).statistics = statistics;
}

__global__ void copy_to_annexes(Grouped grouped, const Segment* segments, u32 count, FlowSlots flows) {
  if (thread_index() >= count) return;
  const Segment segment = segments[thread_index()];
  std::byte* annex = flows.annex_of(segment.slot);
  if (flows.annex.has_link && segment.packets_before == 0)
    *flows.annex.link_in(annex) = grouped.packets.link(grouped.order[segment.begin]);
  for (u32 at = segment.begin, step = segment.packets_before; at < segment.end && step < flows.annex.steps;
       ++at, ++step)
    flows.annex.steps_in(annex)[step] = Step(grouped.observations[at]);
}

}  // namespace

void fill_annexes(const cuda::Stream& stream, const Grouped& grouped, const Segment* segments, u32 count,
                  FlowSlots flows) {
  if (flows.annex.bytes() != 0) launch(stream, count, copy_to_annexes, grouped, segments, count, flows);
}

void sum_segments(const cuda::Stream& stream, const Grouped& grouped, const WalkOutput& walked,
                  FlowSlots flows, u8 work, Statistics* partials) {
  const auto tiles = static_cast<u32>(divide_up(grouped.count, tile_packets));
  launch(stream, tiles + grouped.count, add_packets, grouped.observations, walked, tiles, flows, work,
         partials);
  for (u32 stride = 1; stride < tiles; stride *= tree_fan_in) {
    launch(stream, tiles, join_tiles, walked.crossing, tiles, stride, partials);
  }
  launch(stream, tiles, join_to_rows, walked.crossing, tiles, partials, flows);
}

}  // namespace wiremill::flow::gpu
