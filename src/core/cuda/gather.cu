#include "core/gather.hpp"

#include "core/cuda/launch.cuh"
#include "core/cuda/memory.hpp"

namespace wiremill::cuda {
namespace {

constexpr unsigned tile_size = warp_threads;
constexpr unsigned block_warps = block_threads / warp_threads;

/// Each block turns a square, so that a warp reads along a column and writes along a row.
template <class To>
__global__ void gather_tiles(const StridedColumn* sources, std::size_t rows, std::size_t columns, To missing,
                             To* out) {
  __shared__ To tile[tile_size][tile_size + 1];  // NOLINT(modernize-avoid-c-arrays)
  const std::size_t across = divide_up(columns, tile_size);
  const std::size_t top = blockIdx.x / across * tile_size;
  const std::size_t left = blockIdx.x % across * tile_size;
  const unsigned lane = lane_index();
  const unsigned warp = threadIdx.x / warp_threads;
  for (unsigned at = warp; at < tile_size && left + at < columns && top + lane < rows; at += block_warps) {
    const StridedColumn source = sources[left + at];
    tile[at][lane] = visit_number(
        source.type, [&](auto zero) { return source.read<decltype(zero)>(top + lane, missing); });
  }
  __syncthreads();
  for (unsigned at = warp; at < tile_size && top + at < rows && left + lane < columns; at += block_warps)
    out[(top + at) * columns + left + lane] = tile[lane][at];
}

template <class To>
void launch_parts(const Stream& stream, const Gather& job, const StridedColumn* sources) {
  for (const GatherPart& part : job.parts) {
    const std::size_t tiles = divide_up(part.rows, tile_size) * divide_up(job.columns, tile_size);
    launch(stream, tiles * block_threads, gather_tiles<To>, sources, part.rows, job.columns,
           static_cast<To>(job.missing), static_cast<To*>(job.out) + part.first_row * job.columns);
    sources += job.columns;
  }
}

}  // namespace

void gather(const Gather& job) {
  DeviceMemory memory(0);
  const DeviceArray<StridedColumn> sources(memory, job.sources.size());
  const Stream stream;
  stream.copy(sources.get(), job.sources.data(), job.sources.size());
  (job.type == Type::float32 ? launch_parts<float> : launch_parts<double>)(stream, job, sources.get());
  stream.wait();
}

}  // namespace wiremill::cuda
