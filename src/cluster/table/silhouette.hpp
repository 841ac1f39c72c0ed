#pragma once

#include <optional>
#include <vector>

#include "cluster/fitter.hpp"

namespace wiremill::cluster {

/// The mean silhouette of a sample of the rows, within that sample.
class Silhouette {
 public:
  Silhouette(const Fitter& fitter, u64 seed);

  /// Nothing if the sample has only one cluster.
  [[nodiscard]] std::optional<double> of(std::span<const i32> labels) const;

 private:
  std::vector<u64> rows_;
  /// From each to each.
  std::vector<float> distances_;
};

}  // namespace wiremill::cluster
