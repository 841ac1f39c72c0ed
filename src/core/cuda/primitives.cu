#include "core/cuda/primitives.hpp"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

namespace wiremill::cuda {

template <class Algorithm>
void Primitives::run(Algorithm algorithm) {
  std::size_t bytes = 0;
  check(algorithm(nullptr, bytes), "plan a sort or scan");
  if (bytes > scratch_bytes_) {
    stream_.wait();
    scratch_.ensure(scratch_bytes_ = bytes);
  }
  check(algorithm(scratch_.get(), bytes), "sort or scan");
}

void Primitives::sort_pairs(const u64* keys, u64* sorted_keys, const u32* values, u32* sorted_values,
                            u32 count, int bits) {
  if (count == 0) return;
  run([&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, sorted_keys, values, sorted_values, count, 0,
                                           bits, stream_.get());
  });
}

template <class Key>
void Primitives::sort_keys(const Key* keys, Key* sorted_keys, u32 count, int bits) {
  run([&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, sorted_keys, count, 0, bits, stream_.get());
  });
}

template void Primitives::sort_keys(const u32*, u32*, u32, int);
template void Primitives::sort_keys(const u64*, u64*, u32, int);

void Primitives::inclusive_sum(u32* values, u32 count) {
  if (count == 0) return;
  run([&](void* scratch, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, values, values, count, stream_.get());
  });
}

}  // namespace wiremill::cuda
