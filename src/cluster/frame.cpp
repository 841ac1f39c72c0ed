#include "cluster/frame.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cluster/tolerance.hpp"

namespace wiremill::cluster {
namespace {

/// Weighted squares of these can still be summed.
constexpr double largest_value = 1e90;

/// The power of two that brings `size` just below 2^bits.
double unit_for(double size, int bits) {
  return std::ldexp(1, smaller(bits - 1 - std::ilogb(larger(size, 1e-300)), 900));
}

}  // namespace

void require_moderate(std::span<const double> values, const char* what) {
  if (!std::ranges::all_of(values, [](double value) { return std::abs(value) <= largest_value; }))
    throw UsageError(fmt::format("{} contains NaN, infinity or a value beyond {}", what, largest_value));
}

Frame::Frame(const Dataset& data, std::span<const Moments> columns) {
  require_moderate(data.weights, "the sample weight");
  if (!data.weights.empty() && (std::ranges::min(data.weights) < 0 || std::ranges::max(data.weights) == 0))
    throw UsageError("the sample weights may be neither negative nor all zero");
  const double heaviest = data.weights.empty() ? 1 : std::ranges::max(data.weights);
  const int bits = smaller(50, 62 - static_cast<int>(std::bit_width(data.rows)));
  fraction_unit = std::ldexp(1, bits);
  for (const Moments& column : columns) {
    require_moderate(std::array{column.nans == 0 ? column.least : std::nan(""), column.greatest}, "the data");
    origin.push_back(data.type == Type::float32 ? static_cast<float>(column.mean()) : column.mean());
    extent = std::max({extent, column.greatest - origin.back(), origin.back() - column.least});
    mean_variance += column.variance() / static_cast<double>(columns.size());
    units.push_back(unit_for(larger(column.greatest, -column.least) * heaviest, bits));
  }
  units.push_back(unit_for(heaviest, bits));
  if (data.type == Type::float32 && extent > std::numeric_limits<float>::max())
    throw UsageError("the data spans more than a float32 holds: pass it as float64");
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
