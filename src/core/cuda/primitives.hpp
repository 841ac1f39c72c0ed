#pragma once

#include "core/cuda/memory.hpp"

namespace wiremill::cuda {

/// CUB's algorithms, compiled in one place because they are slow to compile.
class Primitives {
 public:
  Primitives(DeviceMemory& memory, const Stream& stream) : scratch_(memory), stream_(stream) {}

  /// A stable sort by the keys' lowest `bits`.
  void sort_pairs(const u64* keys, u64* sorted_keys, const u32* values, u32* sorted_values, u32 count,
                  int bits);

  /// For u32 and u64.
  template <class Key>
  void sort_keys(const Key* keys, Key* sorted_keys, u32 count, int bits);

  void inclusive_sum(u32* values, u32 count);

 private:
  template <class Algorithm>
  void run(Algorithm algorithm);

  DeviceArray<std::byte> scratch_;
  std::size_t scratch_bytes_ = 0;
  const Stream& stream_;
};

}  // namespace wiremill::cuda
