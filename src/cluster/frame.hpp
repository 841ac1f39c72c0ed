// The units that a dataset's sums and scores are in.
#pragma once

#include <span>
#include <vector>

#include "cluster/dataset.hpp"

namespace wiremill::cluster {

/// For each cluster, the whole parts of its columns' weighted sums and of its weight, and then their
/// fractions.
using Sums = std::vector<i64>;

struct Frame {
  /// `sample` has some of the rows. Throws UsageError if a value or a weight cannot be clustered.
  Frame(const Dataset& data, std::span<const Moments> columns, const Centres& sample);

  /// Throws UsageError if a few huge values have left too few bits for centres with this inertia.
  void require_resolution(double inertia) const;

  /// For the scores: what brings the data and these centres within scaled_extent of the origin. The means of
  /// rows then are within it too.
  [[nodiscard]] double scale_for(const Centres& centres) const;

  [[nodiscard]] std::size_t sums_of_cluster() const { return 2 * units.size(); }

  /// Adds a row to one cluster's sums, and takes it out of another's unless that is null.
  template <class T>
  void move_row(const T* row, double weight, i64* to, i64* from) const {
    const std::size_t columns = units.size() - 1;
    const double* const unit = units.data();
    const double fraction = fraction_unit;
    const auto move = [&](std::size_t column, double value) {
      const Fixed fixed = to_fixed(value * weight * unit[column], fraction);
      to[column] += fixed.whole;
      to[columns + 1 + column] += fixed.fraction;
      if (from == nullptr) return;
      from[column] -= fixed.whole;
      from[columns + 1 + column] -= fixed.fraction;
    };
    WIREMILL_INDEPENDENT
    for (std::size_t column = 0; column < columns; ++column) move(column, row[column]);
    move(columns, 1);
  }

  /// A column's sum in one cluster; that of the column after the last is the weight.
  [[nodiscard]] long double total(const i64* sums, std::size_t column) const {
    return (sums[column] + static_cast<long double>(sums[units.size() + column]) * (1 / fraction_unit)) *
           (1 / units[column]);
  }

  /// Amid most rows, whatever the outliers, as the data's type holds it.
  std::vector<double> origin;
  double extent = 0;
  double mean_variance = 0;
  /// Powers of two that turn each column's weighted values, and then the weights, into fixed point.
  std::vector<double> units;
  double fraction_unit;
  double total_weight;
  double mean_weight;
};

/// Throws UsageError.
void require_moderate(std::span<const double> values, const char* what);

}  // namespace wiremill::cluster
