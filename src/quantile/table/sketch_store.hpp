#pragma once

#include <optional>

#include "quantile/table/groups.hpp"

namespace wiremill::quantile {

/// A group that gets no more values.
struct Summary {
  std::vector<u64> key;
  std::vector<Histogram> columns;
};

/// Keeps a histogram for each group and column.
class SketchStore {
 public:
  SketchStore(const BackendOptions& options, Backend& backend, u64 large_count, int scale)
      : options_(options),
        backend_(backend),
        large_count_(large_count),
        scale_(scale),
        groups_(options.resources.pool) {}

  void add(std::vector<Slice> slices);

  /// Takes out the groups of the panes before this one, or all, in the order of their keys.
  std::vector<Summary> take(std::optional<i64> end_pane);

 private:
  const BackendOptions& options_;
  Backend& backend_;
  u64 large_count_;
  int scale_;
  Groups groups_;
  std::size_t columns_ = 0;
  /// By group, then by column.
  std::array<std::vector<Histogram>, shards> histograms_;
};

}  // namespace wiremill::quantile
