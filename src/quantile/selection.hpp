// Finding the values at some ranks without sorting them all.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "quantile/backend.hpp"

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

/// Reorders a few values so that those at the rising `places` stand there. `first` is the place of values[0].
template <class T>
void select_in_place(std::span<T> values, std::span<const u64> places,
                     u64 first = 0) {  // NOLINT(misc-no-recursion)
  constexpr std::size_t most_to_sort = 24;
  if (places.empty()) return;
  if (values.size() <= most_to_sort) return std::sort(values.begin(), values.end());
  const std::size_t middle = places.size() / 2;
  const std::size_t at = places[middle] - first;
  std::ranges::nth_element(values, values.begin() + at);
  select_in_place(values.first(at), places.first(middle), first);
  select_in_place(values.subspan(at + 1), places.subspan(middle + 1), first + at + 1);
}

inline void sort_unique(std::vector<u64>& places) {
  std::ranges::sort(places);
  places.erase(std::unique(places.begin(), places.end()), places.end());
}

}  // namespace wiremill::quantile
