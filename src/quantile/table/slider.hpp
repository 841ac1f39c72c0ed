#pragma once

#include <deque>
#include <map>
#include <vector>

#include "quantile/table/sketch_store.hpp"

namespace wiremill::quantile {

/// Merges the summaries of panes into those of windows that span several. A pane is merged three times,
/// however many windows it is in.
class Slider {
 public:
  explicit Slider(i64 panes_in_window) : span_(panes_in_window) {}

  /// In order, and later than all that came before.
  void add(std::vector<Summary> panes);

  /// Some of the windows whose last pane is before `end_pane`, in order; none if there are no more. Their
  /// keys start with their last pane.
  std::vector<Summary> take(i64 end_pane);

 private:
  using Columns = std::vector<Histogram>;

  /// One group's panes within the current window.
  class Queue {
   public:
    void push(i64 pane, Columns columns);
    void drop_before(i64 pane);
    [[nodiscard]] bool empty() const { return older_.empty() && newer_.empty(); }
    [[nodiscard]] Columns merged() const;

   private:
    /// The oldest is last, and each holds the sum of itself and the entries before it.
    std::vector<std::pair<i64, Columns>> older_;
    std::vector<std::pair<i64, Columns>> newer_;
    Columns sum_of_newer_;
  };

  i64 span_;
  std::deque<Summary> waiting_;
  std::map<std::vector<u64>, Queue> queues_;
  i64 next_pane_ = 0;
};

}  // namespace wiremill::quantile
