// Selecting among a few values by reordering them.
#pragma once

#include <algorithm>
#include <span>

#include "core/portable.hpp"

namespace wiremill::quantile {

/// Beyond this, counting in bins is faster.
inline constexpr std::size_t most_selected_in_place = 64 << 10;

/// Returns how many values pass. Unlike std::partition it has no branch, which would go wrong every other
/// time.
template <class T, class Test>
std::size_t move_to_front(std::span<T> values, Test passes) {
  std::size_t front = 0;
  for (T& slot : values) {
    const T value = slot;
    slot = values[front];
    values[front] = value;
    front += passes(value) ? 1 : 0;
  }
  return front;
}

/// Insertion without branches.
template <class T>
void sort_few(std::span<T> values) {
  for (std::size_t end = 1; end < values.size(); ++end) {
    T carried = values[end];
    for (std::size_t at = end; at != 0; --at) {
      values[at] = larger(values[at - 1], carried);
      carried = smaller(values[at - 1], carried);
    }
    values[0] = carried;
  }
}

/// Afterwards the values at the rising `places` are those that sorting would put there. `first` is the place
/// of values[0]. When `patience` runs out, the pivots have been so bad that the rest is sorted.
template <class T>
// NOLINTNEXTLINE(misc-no-recursion)
void select_in_place(std::span<T> values, std::span<const u64> places, u64 first = 0, int patience = 48) {
  if (places.empty()) return;
  if (values.size() <= 12) return sort_few(values);
  if (patience == 0) return std::sort(values.begin(), values.end());
  const T a = values[values.size() / 4];
  const T b = values[values.size() / 2];
  const T pivot = larger(smaller(a, b), smaller(larger(a, b), values[3 * values.size() / 4]));
  std::size_t split = move_to_front(values, [pivot](T value) { return value < pivot; });
  const bool is_least = split == 0;
  if (is_least) split = move_to_front(values, [pivot](T value) { return value <= pivot; });
  const std::size_t before = std::ranges::lower_bound(places, first + split) - places.begin();
  if (!is_least) select_in_place(values.first(split), places.first(before), first, patience - 1);
  select_in_place(values.subspan(split), places.subspan(before), first + split, patience - 1);
}

}  // namespace wiremill::quantile
