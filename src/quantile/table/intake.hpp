#pragma once

#include <optional>

#include "core/cells.hpp"
#include "core/resources.hpp"
#include "quantile/table/read_ahead.hpp"
#include "quantile/table/roles.hpp"
#include "quantile/table/slice.hpp"
#include "quantile/table/windows.hpp"

namespace wiremill::quantile {

/// Turns rounds of batches into slices: reads text, places rows in time, and groups them.
class Intake {
 public:
  /// The first batch settles which text is read, and how. Throws UsageError.
  Intake(ThreadPool& pool, const Table& first, Roles roles, const QuantileOptions& options,
         const std::optional<Windows>& windows, QuantileStats& stats);

  /// Throws FormatError.
  std::vector<Slice> take(std::span<const Batch> batches);

  [[nodiscard]] const Roles& roles() const { return roles_; }
  [[nodiscard]] Type time_type() const { return time_type_; }

  /// For each value column, the type that holds all that has come.
  [[nodiscard]] std::vector<Type> value_types() const;

  /// The latest time so far, or no_pane.
  [[nodiscard]] Nanoseconds latest() const { return latest_; }
  void advance_to(Nanoseconds time) { latest_ = larger(latest_, time); }

 private:
  struct Part;

  /// What a value column has held.
  struct Seen {
    void add(const Values& values);
    void add(const Seen& other);

    Type type = Type::int64;
    bool has_negatives = false;
  };

  struct Typed {
    Values values;
    std::shared_ptr<const void> storage;
  };

  [[nodiscard]] Typed read(const Part& part, std::size_t column, bool as_times) const;
  void find_times(Part& part) const;
  void make_slice(Part& part, Slicer& slicer) const;
  void for_each_part(std::vector<Part>& parts, const std::function<void(Part&, unsigned worker)>& work);

  ThreadPool& pool_;
  Roles roles_;
  std::optional<Windows> windows_;
  QuantileStats& stats_;
  std::vector<std::size_t> time_columns_;
  std::optional<CellReader> cells_;
  Type time_type_ = Type::timestamp;
  std::vector<Seen> seen_;
  std::vector<Slicer> slicers_;
  Nanoseconds latest_ = no_pane;
};

}  // namespace wiremill::quantile
