// k-means on matrices in host or GPU memory. cluster.hpp clusters the rows of tables.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "wiremill/context.hpp"
#include "wiremill/matrix.hpp"

namespace wiremill {

inline constexpr std::size_t max_clusters = 1 << 20;
inline constexpr std::size_t max_features = 16'384;

/// Points one after the other, in host memory.
struct Centres {
  Centres() = default;
  Centres(std::size_t count, std::size_t columns) : columns(columns), values(count * columns) {}

  [[nodiscard]] std::size_t size() const { return columns == 0 ? 0 : values.size() / columns; }
  [[nodiscard]] std::span<double> operator[](std::size_t index) {
    return {&values[index * columns], columns};
  }
  [[nodiscard]] std::span<const double> operator[](std::size_t index) const {
    return {&values[index * columns], columns};
  }

  bool operator==(const Centres&) const = default;

  std::size_t columns = 0;
  std::vector<double> values;
};

struct KMeansOptions {
  std::size_t clusters = 8;
  /// If not empty, the one start. Otherwise starts are chosen by k-means|| and greedy k-means++.
  Centres start;
  /// Of this many starts, the result with the least inertia is kept.
  unsigned starts = 1;
  unsigned max_iterations = 300;
  /// A run ends when no row changes its cluster, or when the centres' squared moves add up to no more than
  /// this times the columns' mean variance.
  double tolerance = 1e-4;
  std::uint64_t seed = 0;
  /// With fewer distinct rows than clusters, repeat a centre and say so in `note`, instead of throwing.
  bool may_repeat_centres = false;
};

/// Numbers in host memory that are not cleared before they are written. Copies share them.
template <class T>
struct PerRow : std::span<T> {
  std::shared_ptr<const void> storage;
};

struct Assignment {
  /// The nearest centre by the distance in float64; of equally near ones, the first.
  PerRow<std::int32_t> labels;
  PerRow<double> squared_distances;
  /// Their sum, each times its row's weight.
  double inertia = 0;
  Device device = Device::cpu;
};

struct KMeansResult : Assignment {
  Centres centres;
  unsigned iterations = 0;
  bool has_converged = false;
  /// Empty, or why some clusters have no rows.
  std::string note;
};

/// The result depends on the data and the options only, not on the device or the threads. `weights` is empty,
/// or has a number for each row in host memory. Throws UsageError, as for a NaN or for fewer distinct rows
/// than clusters, DeviceError or Cancelled.
KMeansResult kmeans(const Context& context, const Matrix& data, const KMeansOptions& options = {},
                    std::span<const double> weights = {}, const std::stop_token& cancel = {});

/// Throws as kmeans does.
Assignment assign(const Context& context, const Matrix& data, const Centres& centres,
                  std::span<const double> weights = {}, const std::stop_token& cancel = {});

/// From each row to each centre, as a float64 matrix in host memory.
Matrix distances(const Context& context, const Matrix& data, const Centres& centres);

}  // namespace wiremill
