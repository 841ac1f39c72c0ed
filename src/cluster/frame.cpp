#include "cluster/frame.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "cluster/tolerance.hpp"

namespace wiremill::cluster {
namespace {

/// Weighted squares of these can still be summed.
constexpr double largest_value = 1e90;

/// The power of two that brings `size` just below 2^bits.
double unit_for(double size, int bits) {
  return std::ldexp(1, smaller(bits - 1 - std::ilogb(larger(size, 1e-300)), 900));
}

double trimmed_mean(const Centres& sample, std::size_t column) {
  std::vector<double> values(sample.size());
  for (std::size_t row = 0; row < values.size(); ++row) values[row] = sample[row][column];
  std::ranges::sort(values);
  const auto kept = std::span(values).subspan(values.size() / 8, values.size() - values.size() / 8 * 2);
  return std::accumulate(kept.begin(), kept.end(), 0.0) / static_cast<double>(kept.size());
}

}  // namespace

void require_moderate(std::span<const double> values, const char* what) {
  if (!std::ranges::all_of(values, [](double value) { return std::abs(value) <= largest_value; }))
    throw UsageError(fmt::format("{} contains NaN, infinity or a value beyond {}", what, largest_value));
}

Frame::Frame(const Dataset& data, std::span<const Moments> columns, const Centres& sample) {
  require_moderate(data.weights, "the sample weight");
  if (!data.weights.empty() && (std::ranges::min(data.weights) < 0 || std::ranges::max(data.weights) == 0))
    throw UsageError("the sample weights may be neither negative nor all zero");
  const double heaviest = data.weights.empty() ? 1 : std::ranges::max(data.weights);
  const int bits = smaller(50, 62 - static_cast<int>(std::bit_width(data.rows)));
  fraction_unit = std::ldexp(1, bits);
  total_weight = data.weights.empty() ? static_cast<double>(data.rows)
                                      : std::accumulate(data.weights.begin(), data.weights.end(), 0.0);
  mean_weight = total_weight / static_cast<double>(data.rows);
  for (const Moments& column : columns) {
    require_moderate(std::array{column.count == static_cast<double>(data.rows) ? column.least : std::nan(""),
                                column.greatest},
                     "the data");
    const double middle = trimmed_mean(sample, origin.size());
    origin.push_back(data.type == Type::float32 ? static_cast<float>(middle) : middle);
    extent = std::max({extent, column.greatest - origin.back(), origin.back() - column.least});
    mean_variance += column.variance() / static_cast<double>(columns.size());
    units.push_back(unit_for(larger(column.greatest, -column.least) * heaviest, bits));
  }
  units.push_back(unit_for(heaviest, bits));
  if (data.type == Type::float32 && extent > std::numeric_limits<float>::max())
    throw UsageError("the data spans more than a float32 holds: pass it as float64");
}

void Frame::require_resolution(double inertia) const {
  const auto coarsest = std::min_element(units.begin(), units.end() - 1);
  const double resolution = 1 / *coarsest / fraction_unit / mean_weight;
  if (inertia > 0 && resolution > 1e-3 * std::sqrt(inertia / total_weight)) {
    throw UsageError(fmt::format(
        "the largest values of feature {}, or the largest weights, are too far beyond the others to "
        "be summed with them: remove those rows, or take logarithms",
        coarsest - units.begin() + 1));
  }
}

double Frame::scale_for(const Centres& centres) const {
  double farthest = extent;
  for (std::size_t index = 0; index < centres.size(); ++index) {
    for (std::size_t column = 0; const double value : centres[index])
      farthest = larger(farthest, std::abs(value - origin[column++]));
  }
  // A float must hold the scale. If it is too small for tiny data, more rows are measured exactly.
  return smaller(unit_for(farthest, std::ilogb(scaled_extent)), 0x1p120);
}

}  // namespace wiremill::cluster
