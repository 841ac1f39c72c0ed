#pragma once

#include <memory>
#include <string>
#include <vector>

#include "wiremill/cluster.hpp"

namespace wiremill::cli {

/// Adds a model's `cluster` and `distance` to flows.
class FlowScorer {
 public:
  /// What must be computed so that `wanted` can be written; all if that is empty.
  static std::vector<std::string> needed_columns(const ClusterModel& model, std::vector<std::string> wanted);

  /// Throws UsageError.
  FlowScorer(const Context& context, const ClusterModel& model, const Schema& flows,
             const std::vector<std::string>& wanted);

  /// The wanted columns, and then the two new ones unless they are among them.
  [[nodiscard]] const Schema& schema() const { return *schema_; }
  Table score(const Table& flows, const TableSource& source);
  [[nodiscard]] std::uint64_t rows_with_undefined() const { return assigner_.rows_with_undefined(); }

 private:
  ClusterAssigner assigner_;
  std::vector<std::size_t> places_;
  std::shared_ptr<Schema> schema_ = std::make_shared<Schema>();
};

}  // namespace wiremill::cli
