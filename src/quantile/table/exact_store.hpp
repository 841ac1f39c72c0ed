#pragma once

#include <optional>

#include "quantile/table/groups.hpp"
#include "quantile/table/rows.hpp"

namespace wiremill::quantile {

/// Keeps every value, in memory and beyond that in a file, and selects from each group at the end.
class ExactStore {
 public:
  ExactStore(const BackendOptions& options, Backend& backend, u64 large_count)
      : options_(options), backend_(backend), large_count_(large_count), groups_(options.resources.pool) {}

  void add(std::vector<Slice> slices);

  /// `types` are the columns' own.
  void finish(std::span<const Type> types, std::span<const Quantile> quantiles, Interpolation interpolation);

  [[nodiscard]] u64 bytes_spilled() const { return file_ ? file_->size() : 0; }

  // The rest is for after finish().

  [[nodiscard]] std::size_t size() const { return order_.size(); }
  [[nodiscard]] ValueCounts counts_of(std::size_t column) const;

  /// The type that holds every answer exactly.
  [[nodiscard]] Type value_type() const;

  void write(std::size_t group, RowWriter& rows) const;

 private:
  /// By group, then by column, then by quantile.
  struct Answers {
    std::vector<ValueCounts> counts;
    std::vector<Number> values;
  };

  void spill(Slice& slice);
  [[nodiscard]] ValueCounts counts_of(GroupId id, std::size_t column) const;

  const BackendOptions& options_;
  Backend& backend_;
  u64 large_count_;
  Groups groups_;
  std::optional<SpillFile> file_;
  std::vector<Slice> slices_;
  std::size_t bytes_held_ = 0;

  std::vector<Type> types_;
  std::size_t quantiles_ = 0;
  std::array<Answers, shards> answers_;
  std::vector<GroupId> order_;
};

}  // namespace wiremill::quantile
