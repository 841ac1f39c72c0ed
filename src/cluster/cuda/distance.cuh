#pragma once

#include "cluster/arithmetic.hpp"
#include "core/cuda/launch.cuh"

namespace wiremill::cluster::gpu {

/// For all lanes of a warp. Each run of `strands` lanes has one row and centre, and gets their squared
/// distance.
template <class T>
__device__ double shared_squared_distance(const T* row, const double* centre, u32 columns) {
  double sum = strand_sums<1>(row, centre, columns, cuda::lane_index() % strands)[0];
  for (u32 apart = strands / 2; apart != 0; apart /= 2) sum += __shfl_xor_sync(cuda::all_lanes, sum, apart);
  return sum;
}

}  // namespace wiremill::cluster::gpu
