#include "quantile/answers.hpp"

#include <cmath>
#include <utility>

namespace wiremill::quantile {

void Answerer::plan(u64 count) {
  if (std::exchange(planned_count_, count) == count) return;
  positions_.clear();
  places_.clear();
  for (const Quantile& quantile : quantiles_) {
    const Quantile::Position position = interpolation_ == Interpolation::linear
                                            ? quantile.position(count)
                                            : Quantile::Position{.rank = quantile.rank(count), .fraction = 0};
    positions_.push_back(position);
    places_.push_back(position.rank - 1);
    if (position.fraction != 0) places_.push_back(position.rank);
  }
  sort_unique(places_);
}

/// A long double holds every 64-bit integer, and the difference of any two doubles.
Number Answerer::between(long double low, long double high, long double fraction) const {
  const long double value = low + (high - low) * fraction;
  if (is_time(type_)) return i64{std::llrint(value)};
  return static_cast<double>(value);
}

ValueCounts Answerer::answer(Backend& backend, const Series& series, std::span<Number> out) {
  ValueCounts counts{.nulls = series.nulls};
  if (series.size() == 0) return counts;
  Selection selection(backend, series);
  counts += selection.counts();
  if (counts.finite == 0) return counts;
  plan(counts.finite);
  const std::vector<u64> keys = selection.keys_at(places_);
  visit_working(series.type, [&]<class T>(T) {
    fill(out, [&](u64 place) {
      return value_of<T>(keys[std::ranges::lower_bound(places_, place) - places_.begin()]);
    });
  });
  return counts;
}

}  // namespace wiremill::quantile
