// The walk cuts each key's packets into segments, one for each row; the sums are then taken over segments.
#pragma once

#include "flow/cuda/flow_table.hpp"
#include "flow/cuda/grouping.hpp"

namespace wiremill::flow::gpu {

/// The sorted packets are also cut into tiles of this many, so that no thread gets more to add up.
inline constexpr u32 tile_packets = 32;

struct Segment {
  u32 begin;
  u32 end;
  u32 slot;
  u32 packets_before;  ///< In the row.
};

struct WalkCounts {
  u32 segments;
  u32 held;
  u32 noted;
};

struct WalkOutput {
  Segment* segments;
  /// For each tile, the segment that runs into it from the tile before, or zeros.
  Segment* crossing;
  Arrival* arrivals;
  HeldPacket* held;
  NotedPacket* noted;
  WalkCounts* counts;
};

/// Takes each key's packets through its Lifecycle, opening and finishing rows. `entries` is scratch, one for
/// each group. Of the output, `crossing`, `arrivals` and `counts` must be zero.
void walk_keys(const cuda::Stream& stream, const Grouped& grouped, const TableView& table, const Round& round,
               u32* entries, const WalkOutput& output);

/// Adds each segment to its row's Statistics. `partials` is scratch, one for each tile.
void sum_segments(const cuda::Stream& stream, const Grouped& grouped, const WalkOutput& walked,
                  FlowSlots flows, u8 work, Statistics* partials);

/// Puts what the first `count` segments add to their rows' annexes there.
void fill_annexes(const cuda::Stream& stream, const Grouped& grouped, const Segment* segments, u32 count,
                  FlowSlots flows);

}  // namespace wiremill::flow::gpu
