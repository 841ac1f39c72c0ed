#pragma once

#include <optional>

#include "cluster/fitter.hpp"
#include "cluster/table/features.hpp"

namespace wiremill::cluster {

/// Collects the features of batches, in memory and beyond that in a file, and fits a model to them.
class Trainer {
 public:
  /// The first batch settles the columns. Throws UsageError.
  Trainer(const Context& context, const ClusterOptions& options, const Table& first, std::size_t memory_bytes,
          std::stop_token stop);

  void add(const Rows& rows);

  /// Also fills in what the stats say about the fit.
  ClusterModel fit(ClusterStats& stats);

 private:
  std::vector<std::size_t> choose_features(ClusterModel& model, ClusterStats& stats);
  Centres compare(Fitter& fitter, ClusterStats& stats) const;
  Dataset scaled(const ClusterModel& model, std::span<const std::size_t> places);
  void keep(Dataset& data, std::size_t block) const;

  const Context& context_;
  const ClusterOptions& options_;
  std::size_t memory_bytes_;
  std::stop_token stop_;
  std::vector<std::string> names_;
  std::vector<std::string> doubtful_;
  std::unique_ptr<FeatureReader> features_;
  std::optional<FeatureReader> weight_column_;
  /// As FeatureReader gives them.
  Dataset values_{Type::float64, 0};
  std::vector<double> weights_;
};

}  // namespace wiremill::cluster
