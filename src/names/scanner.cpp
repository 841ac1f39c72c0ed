#include "names/scanner.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace wiremill::names {

void Scanner::scan(const capture::Part& part) {
  constexpr std::size_t most_waiting = 256;
  if (part.frames.empty()) return;
  std::unique_ptr<Notes> notes;
  std::unique_lock queue(queue_mutex_);
  if (!spare_.empty()) {
    notes = std::move(spare_.back());
    spare_.pop_back();
  }
  queue.unlock();
  if (!notes) notes = std::make_unique<Notes>();
  take_notes(part, options_, seed_, *notes);

  queue.lock();
  waiting_.emplace(part.first_record, std::move(notes));
  const bool backlog = waiting_.size() > most_waiting;
  queue.unlock();
  // Whoever is following will come to these notes, or else the next to arrive will.
  std::unique_lock following(follow_mutex_, std::try_to_lock);
  if (!following && backlog) following.lock();
  if (following) follow_ready_notes();
}

void Scanner::follow_ready_notes() {
  std::vector<std::unique_ptr<Notes>> spent;
  while (true) {
    std::unique_lock queue(queue_mutex_);
    std::ranges::move(spent, std::back_inserter(spare_));
    spent.clear();
    auto ready = waiting_.extract(next_record_);
    queue.unlock();
    if (!ready) return;
    next_record_ = ready.mapped()->end_record;
    std::vector<Finding> found;
    found.reserve(ready.mapped()->findings.size() + 4);
    assembler_.follow(std::move(ready.mapped()), found, spent);
    if (!found.empty()) findings_.push_back(std::move(found));
  }
}

std::vector<Finding> Scanner::take_before(u64 record) {
  std::vector<std::vector<Finding>> taken;
  std::unique_lock following(follow_mutex_);
  if (next_record_ < record) follow_ready_notes();
  while (!findings_.empty() && findings_.front().front().record < record) {
    std::vector<Finding>& all = taken.emplace_back(std::move(findings_.front()));
    findings_.pop_front();
    const auto later = std::ranges::lower_bound(all, record, {}, &Finding::record);
    if (later != all.end()) findings_.emplace_front(std::move_iterator(later), std::move_iterator(all.end()));
    all.erase(later, all.end());
  }
  following.unlock();

  std::size_t count = 0;
  for (const std::vector<Finding>& some : taken) count += some.size();
  std::vector<Finding> joined;
  joined.reserve(count);
  for (std::vector<Finding>& some : taken) std::ranges::move(some, std::back_inserter(joined));
  return joined;
}

}  // namespace wiremill::names
