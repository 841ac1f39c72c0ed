#pragma once

#include <memory>
#include <vector>

#include "core/table_layout.hpp"
#include "flow/row_writer.hpp"
#include "flow/settings.hpp"

namespace wiremill::flow {

/// The columns that a set of options selects.
class FlowSchema {
 public:
  explicit FlowSchema(const Settings& settings);

  [[nodiscard]] const std::shared_ptr<const Schema>& schema() const { return schema_; }

  [[nodiscard]] TableLayout layout_for(std::size_t rows, const ColumnSet& used) const;

  /// Validity is absent for columns that are left out and for those that are never null.
  [[nodiscard]] ColumnPlaces places_in(const TableLayout& layout) const;

 private:
  std::shared_ptr<const Schema> schema_;
  std::vector<std::size_t> visit_index_;  ///< For each field, its place in visit_columns.
};

}  // namespace wiremill::flow
