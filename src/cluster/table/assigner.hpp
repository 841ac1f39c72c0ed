#pragma once

#include <optional>

#include "cluster/table/features.hpp"

namespace wiremill::cluster {

/// Applies a model to batches, and keeps what their summary needs.
class Assigner {
 public:
  /// `weights` names a column for the summary's centres, or is empty. Throws UsageError.
  Assigner(Context context, ClusterModel model, const Schema& schema, std::string decimal,
           std::string weights = {});

  [[nodiscard]] const Schema& schema() const { return *schema_; }
  Table assign(const Rows& rows);

  /// Fills in the model, and what has been counted.
  void summarise(ClusterStats& stats) const;

  /// Of the latest batch, and over all.
  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] u64 rows_with_undefined() const { return rows_with_undefined_; }
  [[nodiscard]] double inertia() const { return inertia_; }

 private:
  /// One feature's defined values in one cluster.
  struct Defined {
    u64 count = 0;
    double weight = 0;
    double sum = 0;

    /// Without a branch, since no pattern says which values are NaN.
    void add(double value, double row_weight) {
      const std::size_t is_nan = std::isnan(value) ? 1 : 0;
      count += 1 - is_nan;
      weight += std::array{row_weight, 0.0}[is_nan];
      sum += std::array{row_weight * value, 0.0}[is_nan];
    }
  };

  void count(std::span<const double> values, std::span<const double> weights, const Assignment& found);
  [[nodiscard]] ClusterSummary summary_of(std::size_t cluster) const;

  Context context_;
  ClusterModel model_;
  std::string decimal_;
  std::string weights_;
  std::vector<std::size_t> places_;
  std::shared_ptr<const Schema> schema_;
  std::optional<FeatureReader> reader_;
  std::optional<FeatureReader> weight_column_;
  Device device_ = Device::cpu;
  double inertia_ = 0;
  u64 rows_with_undefined_ = 0;
  std::vector<u64> rows_;
  /// By cluster, then by feature.
  std::vector<Defined> defined_;
};

/// The input's columns, with `cluster` and `distance` at their end.
Schema clustered_schema(const Schema& input);

}  // namespace wiremill::cluster
