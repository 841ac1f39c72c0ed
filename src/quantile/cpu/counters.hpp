#pragma once

#include <array>

#include <span>
#include <utility>
#include <vector>

#include "core/prefetch.hpp"

namespace wiremill::quantile::cpu {

/// Vector instructions find the bins of this many values, and a plain loop then counts them.
inline constexpr std::size_t block_values = 512;
using BlockBins = std::array<u32, block_values>;

template <class T, class Visit>
void for_each_block(std::span<const T> values, const Visit& visit) {
  for (std::size_t first = 0; first < values.size(); first += block_values)
    visit(values.subspan(first, smaller(block_values, values.size() - first)));
}

/// Asks memory for the values that follow two blocks after these.
template <class T>
__attribute__((always_inline)) inline void prefetch_after(const T* values, std::size_t count) {
  for (std::size_t at = 0; at < count; at += cache_line_bytes / sizeof(T))
    prefetch_ahead(values + at, 2 * block_values * sizeof(T));
}

/// Each bin has several counters that take turns, or equal values would wait for each other's increment.
class Counters {
 public:
  /// Drain them before they have counted this many.
  static constexpr u64 capacity = u64{1} << 31;

  [[nodiscard]] std::size_t bins() const { return counters_.size() / lanes; }

  /// Only when they are drained.
  void resize(std::size_t bins) { counters_.resize(bins * lanes); }

  template <class T>
  void count(std::span<const T> block, const BlockBins& bins) {
    u32* const counters = counters_.data();
    std::size_t at = 0;
    for (; at + run <= block.size(); at += run) {
      prefetch_after(&block[at], run);
#pragma GCC unroll 16
      for (std::size_t item = 0; item < run; ++item) ++counters[lanes * bins[at + item] + item % lanes];
    }
    for (; at < block.size(); ++at) ++counters[lanes * bins[at]];
  }

  u64 drain(std::size_t bin) {
    u32 sum = 0;
    for (u32& counter : std::span(counters_).subspan(bin * lanes, lanes)) sum += std::exchange(counter, 0);
    return sum;
  }

 private:
  static constexpr std::size_t lanes = 4;
  static constexpr std::size_t run = 16;

  std::vector<u32> counters_;
};

}  // namespace wiremill::quantile::cpu
