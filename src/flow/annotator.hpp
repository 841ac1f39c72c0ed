#pragma once

#include <memory>
#include <vector>

#include "core/text_column.hpp"
#include "flow/name_book.hpp"
#include "flow/schema.hpp"
#include "wiremill/label.hpp"

namespace wiremill::flow {

/// Turns a back end's raw table into the user's, by making the Derived columns on the host.
class Annotator {
 public:
  /// `labels` may be null.
  Annotator(Resources& resources, const FlowSchema& schema, NameBook& names,
            std::shared_ptr<const LabelSchedule> labels);

  /// Batches must come in order.
  Table annotate(const Table& raw);

  /// The rows so far for each of the schedule's rules, and then for none.
  [[nodiscard]] const std::vector<u64>& label_counts() const { return label_counts_; }

 private:
  [[nodiscard]] Speller speller_for(Derived kind, const Basics* rows, const RowNames* names) const;

  Resources& resources_;
  const FlowSchema& schema_;
  NameBook& book_;
  std::shared_ptr<const LabelSchedule> labels_;
  std::vector<std::string_view> label_texts_;
  std::vector<u64> label_counts_;
  i64 rows_before_ = 0;
  std::vector<u32> rules_;  ///< For each row of the current batch.
};

}  // namespace wiremill::flow
