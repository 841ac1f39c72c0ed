#include "quantile/table/slider.hpp"

#include "quantile/histogram.hpp"

namespace wiremill::quantile {
namespace {

/// Either may be empty, for no pane at all.
void add_columns(std::vector<Histogram>& into, const std::vector<Histogram>& other) {
  if (into.empty()) {
    into = other;
  } else {
    for (std::size_t column = 0; column < other.size(); ++column) merge(into[column], other[column]);
  }
}

}  // namespace

void Slider::Queue::push(i64 pane, Columns columns) {
  add_columns(sum_of_newer_, columns);
  newer_.emplace_back(pane, std::move(columns));
}

void Slider::Queue::drop_before(i64 pane) {
  while (!older_.empty() && older_.back().first < pane) older_.pop_back();
  if (newer_.empty() || newer_.front().first >= pane) return;
  for (; !newer_.empty() && newer_.back().first >= pane; newer_.pop_back()) {
    if (!older_.empty()) add_columns(newer_.back().second, older_.back().second);
    older_.push_back(std::move(newer_.back()));
  }
  newer_.clear();
  sum_of_newer_.clear();
}

Slider::Columns Slider::Queue::merged() const {
  Columns sum = sum_of_newer_;
  if (!older_.empty()) add_columns(sum, older_.back().second);
  return sum;
}

void Slider::add(std::vector<Summary> panes) { std::ranges::move(panes, std::back_inserter(waiting_)); }

std::vector<Summary> Slider::take(i64 end_pane) {
  constexpr std::size_t enough = 4096;
  std::vector<Summary> windows;
  for (; windows.size() < enough && !(queues_.empty() && waiting_.empty()); ++next_pane_) {
    if (queues_.empty()) next_pane_ = pane_of_key(waiting_.front().key);
    if (next_pane_ >= end_pane) break;
    for (; !waiting_.empty() && pane_of_key(waiting_.front().key) == next_pane_; waiting_.pop_front()) {
      Summary& pane = waiting_.front();
      queues_[{pane.key.begin() + 1, pane.key.end()}].push(next_pane_, std::move(pane.columns));
    }
    for (auto at = queues_.begin(); at != queues_.end();) {
      auto& [key, queue] = *at;
      windows.push_back({.key = {word_of_pane(next_pane_)}, .columns = queue.merged()});
      windows.back().key.insert(windows.back().key.end(), key.begin(), key.end());
      queue.drop_before(next_pane_ + 2 - span_);
      at = queue.empty() ? queues_.erase(at) : std::next(at);
    }
  }
  return windows;
}

}  // namespace wiremill::quantile
