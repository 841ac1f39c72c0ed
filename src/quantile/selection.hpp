// Finding the values at some ranks without sorting them all.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "quantile/backend.hpp"
#include "quantile/in_place.hpp"

namespace wiremill::quantile {

/// A first pass counts the values in bins that a sample has placed. A second takes out the few bins that hold
/// a wanted rank. A bin that is too full for that is divided by further passes.
class Selection {
 public:
  /// Makes the first pass. The series has a working type and is not empty.
  Selection(Backend& backend, const Series& series);

  /// Without the nulls.
  [[nodiscard]] const ValueCounts& counts() const { return counts_; }

  /// The keys at rising places among the finite values, counted from 0.
  std::vector<u64> keys_at(std::span<const u64> places);

 private:
  struct Batch;

  void resolve(const Grid& grid, const Census& census, std::span<const u64> places, std::span<u64> keys);
  void extract(const Batch& batch, std::span<const u64> places, std::span<u64> keys);
  [[nodiscard]] Target target_of(const Grid& grid, const Census& census, u32 bin) const;
  [[nodiscard]] u64 room_for(const Target& target) const;

  Backend& backend_;
  const Series& series_;
  /// Finite keys, in order.
  std::vector<u64> sample_;
  Grid grid_;
  Census census_;
  ValueCounts counts_;
};

inline void sort_unique(std::vector<u64>& places) {
  std::ranges::sort(places);
  places.erase(std::ranges::unique(places).begin(), places.end());
}

}  // namespace wiremill::quantile
