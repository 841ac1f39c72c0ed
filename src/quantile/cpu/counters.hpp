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

/// Calls visit(index, lane) for each value of a block, with lanes in turn, while later blocks arrive from
/// memory.
template <std::size_t Lanes, class T, class Visit>
__attribute__((always_inline)) inline void for_each_prefetching(std::span<const T> block,
                                                                const Visit& visit) {
  constexpr std::size_t line_values = cache_line_bytes / sizeof(T);
  std::size_t at = 0;
  for (; at + line_values <= block.size(); at += line_values) {
    prefetch_ahead(&block[at], 2 * block_values * sizeof(T));
#pragma GCC unroll 16
    for (std::size_t item = 0; item < line_values; ++item) visit(at + item, item % Lanes);
  }
  for (; at < block.size(); ++at) visit(at, 0);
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
    for_each_prefetching<lanes>(
        block, [&](std::size_t at, std::size_t lane) { ++counters[lanes * bins[at] + lane]; });
  }

  u64 drain(std::size_t bin) {
    u32 sum = 0;
    for (u32& counter : std::span(counters_).subspan(bin * lanes, lanes)) sum += std::exchange(counter, 0);
    return sum;
  }

 private:
  static constexpr std::size_t lanes = 4;

  std::vector<u32> counters_;
};

}  // namespace wiremill::quantile::cpu
