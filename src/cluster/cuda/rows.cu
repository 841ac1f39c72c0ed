// The kernels besides the step.
#include "cluster/cuda/distance.cuh"
#include "cluster/cuda/kernels.hpp"
#include "core/types.hpp"

namespace wiremill::cluster::gpu {
namespace {

__global__ void add_up(const i64* copies, u32 count, std::size_t size, i64* sums) {
  const std::size_t at = cuda::thread_index();
  if (at >= size) return;
  u64 sum = 0;
  for (u32 copy = 0; copy < count; ++copy) sum += copies[copy * size + at];
  sums[at] = static_cast<i64>(sum);
}

template <class T>
__global__ void measure_rows(Window window, const double* centres, double* squared_distances) {
  const auto row = smaller<std::size_t>(cuda::thread_index() / strands, window.rows - 1);
  const double distance =
      shared_squared_distance(static_cast<const T*>(window.data) + row * window.columns,
                              centres + std::size_t{window.columns} * window.labels[row], window.columns);
  if (cuda::thread_index() == row * strands) squared_distances[row] = distance;
}

template <class T>
__global__ void survey_blocks(Window window, Moments* out) {
  const std::size_t first = cuda::thread_index() / window.columns * block_rows;
  if (first >= window.rows) return;
  const T* const column = static_cast<const T*>(window.data) + cuda::thread_index() % window.columns;
  const auto end = smaller<std::size_t>(first + block_rows, window.rows);
  // Loading several at once hides the wait for memory behind fewer threads.
  constexpr u32 loads = 8;
  Moments moments;
  for (std::size_t row = first; row < end; row += loads) {
    T values[loads];
#pragma unroll
    for (u32 at = 0; at < loads; ++at) values[at] = column[smaller(row + at, end - 1) * window.columns];
#pragma unroll
    for (u32 at = 0; at < loads; ++at) {
      if (row + at < end) moments.add(values[at]);
    }
  }
  out[cuda::thread_index()] = moments;
}

template <class T>
__global__ void gather_rows(const T* data, u32 columns, const u64* rows, std::size_t count, double* out) {
  const std::size_t at = cuda::thread_index();
  if (at < count * columns) out[at] = data[rows[at / columns] * columns + at % columns];
}

}  // namespace

void add_copies(const cuda::Stream& stream, const i64* copies, u32 count, std::size_t size, i64* sums) {
  cuda::launch(stream, size, add_up, copies, count, size, sums);
}

void measure(const cuda::Stream& stream, const Window& window, const double* centres,
             double* squared_distances) {
  visit_real(window.type, [&]<class T>(T) {
    cuda::launch(stream, std::size_t{window.rows} * strands, measure_rows<T>, window, centres,
                 squared_distances);
  });
}

void survey(const cuda::Stream& stream, const Window& window, Moments* moments) {
  visit_real(window.type, [&]<class T>(T) {
    cuda::launch(stream, divide_up(window.rows, block_rows) * window.columns, survey_blocks<T>, window,
                 moments);
  });
}

void gather(const cuda::Stream& stream, const void* data, Type type, u32 columns, const u64* rows,
            std::size_t count, double* out) {
  visit_real(type, [&]<class T>(T) {
    cuda::launch(stream, count * columns, gather_rows<T>, static_cast<const T*>(data), columns, rows, count,
                 out);
  });
}

}  // namespace wiremill::cluster::gpu
