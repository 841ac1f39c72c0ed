// Quantiles of numbers in host or GPU memory. quantile_table.hpp has those of tables, groups and windows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "wiremill/context.hpp"
#include "wiremill/table.hpp"

namespace wiremill {

/// A decimal fraction from 0 to 1. It is not rounded to binary, so 0.07 of 100 values is rank 7.
class Quantile {
 public:
  /// Stands for the shortest decimal that reads as `fraction`. Both throw UsageError.
  Quantile(double fraction);  // NOLINT(misc-explicit-constructor)
  explicit Quantile(std::string_view decimal);

  [[nodiscard]] double value() const { return value_; }

  /// max(1, ceil(q count)).
  [[nodiscard]] std::uint64_t rank(std::uint64_t count) const;

  struct Position {
    std::uint64_t rank;
    /// Of the way to the next rank.
    long double fraction;
  };

  /// 1 + q (count - 1), for a count of at least 1.
  [[nodiscard]] Position position(std::uint64_t count) const;

 private:
  std::uint64_t digits_ = 0;
  unsigned decimals_ = 0;
  double value_ = 0;
};

/// Numbers or times at equal distances. It does not own them.
struct Values {
  Column column;
  Type type = Type::float64;
  std::size_t count = 0;
  /// In values.
  std::ptrdiff_t stride = 1;
  /// cpu or gpu. On the GPU they must be ready on gpu_input_stream(), and have no validity.
  Device device = Device::cpu;
};

Values values_of(std::span<const float> numbers);
Values values_of(std::span<const double> numbers);
Values values_of(std::span<const std::int64_t> numbers);
/// Throws UsageError.
Values values_of(const Table& table, std::string_view column);

/// Only the finite values have quantiles.
struct ValueCounts {
  std::uint64_t finite = 0;
  std::uint64_t nulls = 0;
  std::uint64_t nans = 0;
  std::uint64_t infinities = 0;

  ValueCounts& operator+=(const ValueCounts& other);
  bool operator==(const ValueCounts&) const = default;
};

enum class Interpolation : std::uint8_t {
  /// The value at Quantile::rank.
  none,
  /// Between the two values around Quantile::position, as NumPy does by default.
  linear,
};

/// Reads "none" or "linear". Throws UsageError.
Interpolation parse_interpolation(std::string_view name);

/// Null, an integer or a time, or a real number.
using Number = std::variant<std::monostate, std::int64_t, std::uint64_t, double>;

struct ExactQuantiles {
  ValueCounts counts;
  /// One for each quantile. Integers and times stay so, except that interpolated integers are real.
  std::vector<Number> values;
  Device device = Device::cpu;
};

/// Of all the parts together, which lie on one device and are left as they are. Throws UsageError,
/// DeviceError or Cancelled.
ExactQuantiles exact_quantiles(const Context& context, std::span<const Values> parts,
                               std::span<const Quantile> quantiles,
                               Interpolation interpolation = Interpolation::none,
                               const std::stop_token& cancel = {});

/// OpenTelemetry's exponential histogram.
struct Histogram {
  /// With base = 2^(2^-scale), it counts the values of its sign whose size is in (base^index,
  /// base^(index+1)].
  struct Bucket {
    std::int32_t sign;  ///< -1, 1, or 0 for the bucket of zeros.
    std::int32_t index;
    std::uint64_t count;

    bool operator==(const Bucket&) const = default;
  };

  int scale = 0;
  ValueCounts counts;
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
  /// Those that are not empty, from the lowest values to the highest.
  std::vector<Bucket> buckets;

  bool operator==(const Histogram&) const = default;
};

struct Estimate {
  double value;
  /// The true quantile x has |value - x| <= relative_error |x|.
  double relative_error;
};

inline constexpr double usual_relative_error = 0.01;

/// Quantiles within a relative error, in bounded memory. Its state depends only on which values it was given,
/// not on their order, the device, or how sketches were merged.
class QuantileSketch {
 public:
  /// Takes the coarsest scale that keeps this bound, which is at least 0.00034. Throws UsageError.
  explicit QuantileSketch(double relative_error = usual_relative_error);

  /// Reads an OTLP JSON data point. Throws FormatError.
  static QuantileSketch from_json(std::string_view text);

  /// Returns where the values were counted. If it throws UsageError, DeviceError or Cancelled, nothing was
  /// added.
  Device update(const Context& context, std::span<const Values> parts, const std::stop_token& cancel = {});
  Device update(const Context& context, const Values& values) { return update(context, {&values, 1}); }

  /// The result has the coarser of the two scales.
  void merge(const QuantileSketch& other);

  /// Nothing if there is no finite value.
  [[nodiscard]] std::optional<Estimate> quantile(Quantile quantile) const;

  /// The bound that the scale gives.
  [[nodiscard]] double relative_error() const;
  [[nodiscard]] const Histogram& histogram() const { return histogram_; }

  /// An ExponentialHistogramDataPoint in OTLP JSON.
  [[nodiscard]] std::string to_json() const;

  bool operator==(const QuantileSketch&) const = default;

 private:
  Histogram histogram_;
};

}  // namespace wiremill
