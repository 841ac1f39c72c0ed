#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "core/table_layout.hpp"
#include "flow/row_writer.hpp"
#include "flow/settings.hpp"

namespace wiremill::flow {

/// The columns that a set of options selects. A back end writes the raw table: those that are not Derived,
/// and then the rows' Basics if any is.
class FlowSchema {
 public:
  /// A column of the raw table, or one that the host makes.
  using Source = std::variant<std::size_t, Derived>;

  /// Throws UsageError.
  FlowSchema(const FlowOptions& options, const Settings& settings);

  [[nodiscard]] const std::shared_ptr<const Schema>& schema() const { return schema_; }
  [[nodiscard]] const std::shared_ptr<const Schema>& raw_schema() const { return raw_schema_; }
  [[nodiscard]] const std::vector<Source>& sources() const { return sources_; }

  // What the selected columns need.
  [[nodiscard]] u8 work() const { return work_; }
  [[nodiscard]] Annex annex() const { return annex_; }
  [[nodiscard]] bool has_derived() const { return schema_ != raw_schema_; }
  [[nodiscard]] bool needs_names() const { return needs_names_; }
  [[nodiscard]] std::size_t raw_row_bytes() const;

  [[nodiscard]] TableLayout layout_for(std::size_t rows, const ColumnSet& used) const;

  /// Validity is absent for columns that are left out and for those that are never null.
  [[nodiscard]] ColumnPlaces places_in(const TableLayout& layout) const;

 private:
  std::shared_ptr<const Schema> schema_;
  std::shared_ptr<const Schema> raw_schema_;
  std::vector<Source> sources_;
  std::vector<std::size_t> visit_index_;  ///< For each raw field, its place in visit_row.
  u8 work_ = 0;
  Annex annex_;
  bool needs_names_ = false;
};

}  // namespace wiremill::flow
