// From quantiles to ranks, and from the values at those ranks to answers.
#pragma once

#include <span>
#include <vector>

#include "quantile/selection.hpp"

namespace wiremill::quantile {

/// Answers the same quantiles for one set of values after another.
class Answerer {
 public:
  /// `type` is the column's own. The quantiles must stay.
  Answerer(std::span<const Quantile> quantiles, Interpolation interpolation, Type type)
      : quantiles_(quantiles), interpolation_(interpolation), type_(type) {}

  /// These leave `out` as it is if no value is finite.
  ValueCounts answer(Backend& backend, const Series& series, std::span<Number> out);

  /// Reorders the values, which have a working type.
  template <class T>
  ValueCounts answer(std::span<T> values, std::span<Number> out) {
    const auto others = std::ranges::partition(values, [](T value) { return is_finite(value); });
    const u64 nans = std::ranges::count_if(others, [](T value) { return is_nan(value); });
    const ValueCounts counts{
        .finite = values.size() - others.size(), .nans = nans, .infinities = others.size() - nans};
    if (counts.finite == 0) return counts;
    plan(counts.finite);
    select_in_place(values.first(counts.finite), places_);
    fill(out, [&](u64 place) { return value_of<T>(key_of(values[place])); });
    return counts;
  }

 private:
  void plan(u64 count);
  [[nodiscard]] Number between(long double low, long double high, long double fraction) const;

  template <class ValueAt>
  void fill(std::span<Number> out, const ValueAt& value_at) const {
    for (std::size_t index = 0; const auto& [rank, fraction] : positions_) {
      const auto value = value_at(rank - 1);
      if (interpolation_ == Interpolation::none) {
        out[index++] =
            std::conditional_t<std::is_integral_v<decltype(value)>, decltype(value), double>{value};
      } else {
        out[index++] = between(value, fraction == 0 ? value : value_at(rank), fraction);
      }
    }
  }

  std::span<const Quantile> quantiles_;
  Interpolation interpolation_;
  Type type_;
  u64 planned_count_ = 0;
  std::vector<Quantile::Position> positions_;
  std::vector<u64> places_;
};

}  // namespace wiremill::quantile
