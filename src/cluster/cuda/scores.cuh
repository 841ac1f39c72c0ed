// Scores from tensor cores. Each number is split into two float16, which together keep 22 bits.
#pragma once

#include <cuda_fp16.h>

#include "cluster/cuda/kernels.hpp"
#include "cluster/tolerance.hpp"
#include "core/cuda/launch.cuh"

namespace wiremill::cluster::gpu {

/// A warp scores 32 rows. Lane l holds parts of the rows l / 4 + 8 i, and of each slab the four columns from
/// 4 (l % 4) on: the order of the columns is free, since the centres have the same.
inline constexpr u32 lane_rows = 4;
inline constexpr u32 lane_columns = 4;
/// In a group, a lane gets the scores of this many centres.
inline constexpr u32 lane_centres = 4;

__device__ inline u32 own_row(u32 index) { return cuda::lane_index() / 4 + 8 * index; }
__device__ inline u32 own_centre(u32 index) {
  return 2 * (cuda::lane_index() % 4) + index % 2 + 8 * (index / 2);
}

/// The splits and the product of their low parts lose 2^-20, and so may each addition of a slab. Each column
/// may also lose half the smallest float16.
inline Tolerance tolerance_for(const Targets& targets) {
  return {.relative = 0x1p-20F * static_cast<float>(2 + targets.slabs),
          .absolute = 0x1p-25F * std::sqrt(static_cast<float>(targets.columns)),
          .longest = std::numeric_limits<float>::infinity()};
}

/// Four numbers: their high parts in x and y, and the rest in z and w.
__device__ inline uint4 split(const float (&values)[lane_columns]) {
  const auto halves = [](float first, float second, u32& high, u32& low) {
    const __half2 rounded = __floats2half2_rn(first, second);
    const __half2 rest = __floats2half2_rn(first - __low2float(rounded), second - __high2float(rounded));
    high = reinterpret_cast<const u32&>(rounded);
    low = reinterpret_cast<const u32&>(rest);
  };
  uint4 parts;
  halves(values[0], values[1], parts.x, parts.z);
  halves(values[2], values[3], parts.y, parts.w);
  return parts;
}

__device__ inline uint2 high_of(uint4 parts) { return {.x = parts.x, .y = parts.y}; }
__device__ inline uint2 low_of(uint4 parts) { return {.x = parts.z, .y = parts.w}; }

/// Adds the products of 16 rows and 8 centres in one slab.
__device__ inline void multiply(float (&sums)[4], uint2 upper_row, uint2 lower_row, uint2 centre) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, "
      "%1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(upper_row.x), "r"(lower_row.x), "r"(upper_row.y), "r"(lower_row.y), "r"(centre.x), "r"(centre.y));
#else
  const auto half = [&](u32 upper, u32 lower, u32 column) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(upper), "r"(lower), "r"(column));
  };
  half(upper_row.x, lower_row.x, centre.x);
  half(upper_row.y, lower_row.y, centre.y);
#endif
}

/// A warp's rows, `Slabs` slabs at a time.
template <class T, u32 Slabs>
class Scorer {
 public:
  using Scores = float[lane_rows][lane_centres];

  /// `row` is this lane's among the warp's 32.
  __device__ Scorer(const Window& window, const Targets& targets, u32 row) : targets_(targets) {
    is_aligned_ =
        (reinterpret_cast<std::uintptr_t>(window.data) | window.columns * sizeof(T)) % sizeof(uint4) == 0;
#pragma unroll
    for (u32 index = 0; index < lane_rows; ++index)
      rows_[index] = static_cast<const T*>(window.data) +
                     std::size_t{__shfl_sync(cuda::all_lanes, row, own_row(index))} * window.columns;
    if (!is_wide()) load(0, true);
  }

  /// Of one of the lane's rows. For all lanes, after the first group.
  __device__ float squared_length(u32 index) const {
    const float half = squares_[index] + __shfl_xor_sync(cuda::all_lanes, squares_[index], 1);
    return half + __shfl_xor_sync(cuda::all_lanes, half, 2);
  }

  __device__ void score(u32 group, Scores& scores) {
    // The small products have sums of their own, where the large ones do not cut their bits off.
    float large[2][2][4] = {};
    float small[2][2][4] = {};
    const uint4* fragments = targets_.fragments +
                             std::size_t{group} * targets_.slabs * 2 * cuda::warp_threads +
                             cuda::lane_index();
    for (u32 first = 0; first < (is_wide() ? targets_.slabs : Slabs); first += Slabs) {
      if (is_wide()) load(first, group == 0);
#pragma unroll
      for (u32 step = 0; step < 2 * Slabs; ++step, fragments += cuda::warp_threads) {
        const uint4 centre = __ldg(fragments);
#pragma unroll
        for (u32 half = 0; half < 2; ++half) {
          const uint4 upper = parts_[step / 2][2 * half];
          const uint4 lower = parts_[step / 2][2 * half + 1];
          multiply(small[half][step % 2], low_of(upper), low_of(lower), high_of(centre));
          multiply(large[half][step % 2], high_of(upper), high_of(lower), high_of(centre));
          multiply(small[half][step % 2], high_of(upper), high_of(lower), low_of(centre));
        }
      }
    }
#pragma unroll
    for (u32 centre = 0; centre < lane_centres; ++centre) {
      const float squared_length =
          __ldg(targets_.squared_lengths + group * group_centres + own_centre(centre));
#pragma unroll
      for (u32 row = 0; row < lane_rows; ++row) {
        const u32 place = 2 * (row % 2) + centre % 2;
        scores[row][centre] =
            large[row / 2][centre / 2][place] + (small[row / 2][centre / 2][place] + squared_length);
      }
    }
  }

 private:
  __device__ bool is_wide() const { return Slabs == most_slabs && targets_.slabs > most_slabs; }

  __device__ void load(u32 first_slab, bool counts_squares) {
    const u32 first_column = first_slab * slab_columns + cuda::lane_index() % 4 * lane_columns;
    // Floats are all asked for before the first is used. Doubles would not fit in the registers.
    constexpr u32 at_once = sizeof(T) == 4 ? Slabs : 1;
#pragma unroll
    for (u32 first = 0; first < Slabs; first += at_once) {
      T raw[at_once][lane_rows][lane_columns];
      if (is_aligned_) {
        read<sizeof(uint4) / sizeof(T), uint4>(first_column + first * slab_columns, raw);
      } else {
        read<1, T>(first_column + first * slab_columns, raw);
      }
#pragma unroll
      for (u32 slab = 0; slab < at_once; ++slab)
        convert(first_column + (first + slab) * slab_columns, raw[slab], parts_[first + slab],
                counts_squares);
    }
  }

  template <u32 Items, class Word, u32 Count>
  __device__ void read(u32 first_column, T (&raw)[Count][lane_rows][lane_columns]) const {
#pragma unroll
    for (u32 at = 0; at < Count * lane_rows * lane_columns; at += Items) {
      const u32 slab = at / (lane_rows * lane_columns);
      const u32 row = at / lane_columns % lane_rows;
      const u32 column = first_column + slab * slab_columns + at % lane_columns;
      const Word word =
          column < targets_.columns ? __ldg(reinterpret_cast<const Word*>(rows_[row] + column)) : Word{};
      memcpy(&raw[slab][row][at % lane_columns], &word, sizeof word);
    }
  }

  __device__ void convert(u32 column, const T (&raw)[lane_rows][lane_columns], uint4 (&parts)[lane_rows],
                          bool counts_squares) {
    T origin[lane_columns];
#pragma unroll
    for (u32 at = 0; at < lane_columns; ++at)
      origin[at] = sizeof(T) == 4 ? static_cast<T>(__ldg(targets_.float_origin + column + at))
                                  : static_cast<T>(__ldg(targets_.origin + column + at));
#pragma unroll
    for (u32 row = 0; row < lane_rows; ++row) {
      float scaled[lane_columns];
#pragma unroll
      for (u32 at = 0; at < lane_columns; ++at) {
        scaled[at] = static_cast<float>((raw[row][at] - origin[at]) * static_cast<T>(targets_.scale));
        if (counts_squares) squares_[row] = fmaf(scaled[at], scaled[at], squares_[row]);
      }
      parts[row] = split(scaled);
    }
  }

  const Targets& targets_;
  bool is_aligned_;
  const T* rows_[lane_rows];
  uint4 parts_[Slabs][lane_rows];
  float squares_[lane_rows] = {};
};

}  // namespace wiremill::cluster::gpu
