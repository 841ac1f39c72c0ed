#include "flow/cuda/rows.hpp"

#include "core/cuda/launch.cuh"

namespace wiremill::flow::gpu {
namespace {

/// A warp's votes are 32 bits of a validity bitmap.
struct VoteOnValidity {
  const ColumnPlaces& places;
  std::byte* block;
  std::size_t row;
  bool is_real_row;

  __device__ void operator()(u32 column, bool defined) const {
    const u32 votes = __ballot_sync(cuda::all_lanes, static_cast<int>(defined && is_real_row));
    const u32 offset = places.validity[column];
    if (cuda::lane_index() == 0 && offset != ColumnPlaces::absent) {
      reinterpret_cast<u32*>(block + offset)[row / cuda::warp_threads] = votes;
    }
  }
};

/// Threads past the last row repeat it into the buffers' padding, so that whole warps vote.
template <Convention Layout>
__global__ void compute_columns(FlowSlots flows, const u32* slots, u32 count, u32 padded_count,
                                const __grid_constant__ ColumnPlaces places, std::byte* block) {
  const auto row = static_cast<u32>(cuda::thread_index());
  if (row >= padded_count) return;
  RowWriter<VoteOnValidity> writer{
      .places = places,
      .block = block,
      .row = row,
      .validity = {.places = places, .block = block, .row = row, .is_real_row = row < count}};
  visit_row<Layout>(flows.row(slots[smaller(row, count - 1)]), flows.annex.steps, writer);
}

__global__ void survey_columns(FlowSlots flows, const u32* slots, u32 count, ColumnSet* used) {
  if (cuda::thread_index() >= count) return;
  ColumnSurvey survey{.used = *used};
  visit_row<Convention::native>({.flow = flows.at(slots[cuda::thread_index()])}, 0, survey);
}

}  // namespace

void survey_rows(const cuda::Stream& stream, FlowSlots flows, const u32* slots, u32 count, ColumnSet* used) {
  stream.fill_bytes(used, 0, 1);
  cuda::launch(stream, count, survey_columns, flows, slots, count, used);
}

void write_rows(const cuda::Stream& stream, FlowSlots flows, const u32* slots, u32 count,
                Convention convention, const ColumnPlaces& places, std::byte* block) {
  const auto kernel =
      for_convention(convention, [](auto layout) { return &compute_columns<decltype(layout)::value>; });
  const auto padded_count = static_cast<u32>(round_up(count, 64));
  cuda::launch(stream, padded_count, kernel, flows, slots, count, padded_count, places, block);
}

}  // namespace wiremill::flow::gpu
