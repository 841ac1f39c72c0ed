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
    std::shared_ptr<const Findings> found = ready.mapped()->findings;
    assembler_.follow(std::move(ready.mapped()), spent);
    if (!found->items.empty()) findings_.push_back(std::move(found));
  }
}

FindingParts Scanner::take_before(u64 record) {
  const std::scoped_lock following(follow_mutex_);
  if (next_record_ < record) follow_ready_notes();
  FindingParts parts;
  while (!findings_.empty() && findings_.front()->items.front().record < record) {
    if (parts.emplace_back(findings_.front())->items.back().record >= record) break;
    findings_.pop_front();
  }
  return parts;
}

}  // namespace wiremill::names
