#include "quantile/selection.hpp"

#include <cmath>
#include <numeric>
#include <utility>

namespace wiremill::quantile {
namespace {

constexpr u64 sample_size = 1024;

/// They are random so that no input can hide from the sample. The answers do not depend on them.
std::vector<u64> sample_places(u64 size) {
  static const u64 seed = random_hash_seed();
  std::vector<u64> places(smaller(size, sample_size));
  for (u64 index = 0; index < places.size(); ++index) {
    const u64 stretch = size / places.size();
    places[index] = index * stretch + mix(seed + index, 0x9e37'79b9'7f4a'7c15) % stretch;
  }
  return places;
}

template <class T>
Grid grid_between(u64 first, u64 last, std::span<const u64> sample) {
  Grid grid{.first = first, .last = last};
  if constexpr (std::is_floating_point_v<T>) {
    constexpr u64 zero = sign_bit<T>;
    const auto negatives_end = std::ranges::lower_bound(sample, zero);
    const auto positives = std::ranges::upper_bound(sample, zero);
    // A little lies closer to zero than anything in the sample.
    grid.gap = larger(first, negatives_end == sample.begin() ? 0 : negatives_end[-1]);
    grid.gap_size = larger(grid.gap, smaller(last, positives == sample.end() ? last : *positives)) - grid.gap;
    if (sample.empty()) grid.gap_size = 0;
    while ((last - first - grid.gap_size) >> grid.bits >= inner_bins) ++grid.bits;
  } else {
    for (grid.bits = std::bit_width(inner_bins); grid.bin_of_key<T>(last) > inner_bins;) --grid.bits;
  }
  return grid;
}

/// The first key from `low` to `high` whose bin is not below this one.
template <class T>
u64 first_key_of(const Grid& grid, u32 bin, u64 low, u64 high) {
  while (low < high) {
    const u64 middle = std::midpoint(low, high);
    if (grid.bin_of_key<T>(middle) < bin) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace

/// Targets that one pass takes out together.
struct Selection::Batch {
  Extraction extraction;
  /// Where each of extraction.wanted stands among the places.
  std::vector<std::size_t> slots;
};

Selection::Selection(Backend& backend, const Series& series) : backend_(backend), series_(series) {
  backend.take(series);
  sample_ = backend.sample(sample_places(series.size()));
  grid_ = visit_working(series.type, [&]<class T>(T) {
    std::erase_if(sample_, [](u64 key) { return !is_finite(value_of<T>(key)); });
    std::ranges::sort(sample_);
    return sample_.empty() ? grid_between<T>(0, ~Key<T>{0}, {})
                           : grid_between<T>(sample_.front(), sample_.back(), sample_);
  });
  census_ = backend.count_bins(grid_);
  counts_.nans = census_.bins[bin_of_nans];
  counts_.infinities = census_.bins[bin_of_infinities];
  counts_.finite = series.size() - counts_.nans - counts_.infinities;
}

std::vector<u64> Selection::keys_at(std::span<const u64> places) {
  std::vector<u64> keys(places.size());
  resolve(grid_, census_, places, keys);
  return keys;
}

Target Selection::target_of(const Grid& grid, const Census& census, u32 bin) const {
  Target target{.count = census.bins[bin], .bin = bin};
  visit_working(series_.type, [&]<class T>(T) {
    target.first = first_key_of<T>(grid, bin, census.least, census.greatest);
    target.last = grid.bin_of_key<T>(census.greatest) == bin
                      ? census.greatest
                      : first_key_of<T>(grid, bin + 1, target.first, census.greatest) - 1;
  });
  target.commonest = target.first;
  std::ptrdiff_t most = 0;
  for (auto at = std::ranges::lower_bound(sample_, target.first);
       at != sample_.end() && *at <= target.last;) {
    const auto end = std::upper_bound(at, sample_.end(), *at);
    if (end - at > most) {
      most = end - at;
      target.commonest = *at;
    }
    at = end;
  }
  return target;
}

/// More than the bin will most likely yield.
u64 Selection::room_for(const Target& target) const {
  const auto sampled = static_cast<double>(std::ranges::upper_bound(sample_, target.last) -
                                           std::ranges::lower_bound(sample_, target.first));
  const double others =
      sampled - static_cast<double>(std::ranges::equal_range(sample_, target.commonest).size());
  const double share = (others + 4 * std::sqrt(others) + 12) / (sampled + 1);
  return share < 1 ? static_cast<u64>(share * static_cast<double>(target.count)) : target.count;
}

// NOLINTBEGIN(misc-no-recursion): each level has a few hundred times fewer keys in its range.
void Selection::resolve(const Grid& grid, const Census& census, std::span<const u64> places,
                        std::span<u64> keys) {
  const Batch empty{.extraction = {.grid = grid}};
  Batch batch = empty;
  u32 bin = 0;
  u64 before = 0;
  Target target{};
  for (std::size_t slot = 0; slot < places.size(); ++slot) {
    const u64 place = places[slot];
    while (before + census.bins[bin] <= place) before += census.bins[bin++];
    if (slot == 0 || target.bin != bin) target = target_of(grid, census, bin);
    if (place == 0 || place + 1 == counts_.finite || target.first == target.last) {
      keys[slot] = place == 0 ? target.first : target.last;
      continue;
    }
    Extraction& extraction = batch.extraction;
    if (extraction.targets.empty() || extraction.targets.back().bin != bin) {
      const u64 needed = room_for(target);
      if (extraction.room + needed > backend_.room()) extract(std::exchange(batch, empty), places, keys);
      extraction.targets.push_back(target);
      extraction.room += needed;
    }
    extraction.wanted.push_back(
        {.target = static_cast<u32>(extraction.targets.size() - 1), .place = place - before});
    batch.slots.push_back(slot);
  }
  extract(batch, places, keys);
}

void Selection::extract(const Batch& batch, std::span<const u64> places, std::span<u64> keys) {
  const Extraction& extraction = batch.extraction;
  if (extraction.targets.empty()) return;
  if (const auto found = extraction.room <= backend_.room() ? backend_.extract(extraction) : std::nullopt) {
    for (std::size_t at = 0; at < found->size(); ++at) keys[batch.slots[at]] = (*found)[at];
    return;
  }
  for (std::size_t at = 0, end = 0; at < batch.slots.size(); at = end) {
    while (end < batch.slots.size() && extraction.wanted[end].target == extraction.wanted[at].target) ++end;
    const Target& target = extraction.targets[extraction.wanted[at].target];
    const Grid finer = visit_working(
        series_.type, [&]<class T>(T) { return grid_between<T>(target.first, target.last, {}); });
    resolve(finer, backend_.count_bins(finer), places.subspan(batch.slots[at], end - at),
            keys.subspan(batch.slots[at], end - at));
  }
}
// NOLINTEND(misc-no-recursion)

}  // namespace wiremill::quantile
