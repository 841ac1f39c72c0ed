#pragma once

#include "flow/cuda/flow_table.hpp"
#include "flow/row_writer.hpp"

namespace wiremill::flow::gpu {

/// Marks the columns in which any of the flows in `slots` has anything but zero.
void survey_rows(const cuda::Stream& stream, FlowSlots flows, const u32* slots, u32 count, ColumnSet* used);

/// Computes the columns of the flows in `slots` into a block on the device.
void write_rows(const cuda::Stream& stream, FlowSlots flows, const u32* slots, u32 count,
                Convention convention, const ColumnPlaces& places, std::byte* block);

}  // namespace wiremill::flow::gpu
