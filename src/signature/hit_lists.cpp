#include "signature/hit_lists.hpp"

#include <utility>

namespace wiremill::signature {

u64 HitLists::add(const Batch& batch, const scanning::Found& found) {
  constexpr u64 bytes_per_share = 16 << 20;
  constexpr u64 most_held = 16 << 20;
  lists_.resize(batch.subjects.size());
  u64 count = 0;
  found.locate(automaton_->patterns(), automaton_->longest(), [&](const scanning::Located& hit) {
    ++count;
    const scanning::Item& item = batch.items[hit.item];
    Tally& tally = tallies_[hit.pattern];
    if (const u64 stamp = first_stamp_ + item.input; tally.stamp != stamp) tally = {.stamp = stamp};
    if (tally.has_flooded) return;
    tally.has_flooded =
        ++tally.count >= listed_hits_ * (1 + item.size / bytes_per_share) || ++held_ > most_held;
    lists_[item.input].push_back({.atom = hit.pattern, .and_beyond = tally.has_flooded, .at = hit.at});
  });
  return count;
}

std::vector<std::vector<AtomHit>> HitLists::take(const Batch& batch) {
  lists_.resize(batch.subjects.size());
  first_stamp_ += batch.subjects.size();
  held_ = 0;
  return std::exchange(lists_, {});
}

}  // namespace wiremill::signature
