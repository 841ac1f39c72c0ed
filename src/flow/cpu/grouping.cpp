#include "flow/cpu/grouping.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "flow/round.hpp"

namespace wiremill::flow::cpu {
namespace {

Nanoseconds time_of(const Member* member) { return member->observation.time; }

/// Disorder is nearly always a matter of a few places, where insertion beats any general sort.
void sort_by_time(std::span<Member*> members) {
  std::size_t budget = 8 * members.size() + 64;
  for (std::size_t next = 1; next < members.size(); ++next) {
    for (std::size_t at = next; at > 0 && time_of(members[at]) < time_of(members[at - 1]); --at) {
      std::swap(members[at], members[at - 1]);
      if (--budget == 0) {
        std::ranges::stable_sort(members, {}, time_of);
        return;
      }
    }
  }
}

void repair_order(std::span<Member*> members) {
  std::size_t begin = 0;
  for (std::size_t end = 1; end <= members.size(); ++end) {
    if (end < members.size() && !starts_stretch(time_of(members[end - 1]), time_of(members[end]))) continue;
    sort_by_time(members.subspan(begin, end - begin));
    begin = end;
  }
}

}  // namespace

void Grouping::reset(std::size_t packets) {
  constexpr std::size_t max_first_slots = 4096;
  slots_.assign(smaller(std::bit_ceil(4 * packets), max_first_slots), empty);
  groups_.clear();
  disordered_.clear();
  count_ = 0;
  if (packets <= capacity_) return;
  capacity_ = std::bit_ceil(packets);
  block_ = memory_->allocate(capacity_ * (sizeof(Member) + sizeof(void*) + sizeof(u32)));
  members_ = reinterpret_cast<Member*>(block_.get());
  grouped_ = reinterpret_cast<Member**>(members_ + capacity_);
  group_of_ = reinterpret_cast<u32*>(grouped_ + capacity_);
}

void Grouping::shrink() {
  constexpr std::size_t kept_capacity = 32768;
  if (capacity_ <= kept_capacity) return;
  block_.reset();
  capacity_ = 0;
}

void Grouping::grow() {
  slots_.assign(4 * slots_.size(), empty);
  for (u32 group = 0; group < groups_.size(); ++group) {
    std::size_t at = groups_[group].hash & (slots_.size() - 1);
    while (slots_[at] != empty) at = (at + 1) & (slots_.size() - 1);
    slots_[at] = group;
  }
}

void Grouping::finish() {
  u32 begin = 0;
  for (Group& group : groups_) begin += std::exchange(group.end, begin);
  for (std::size_t at = 0; at < count_; ++at) grouped_[groups_[group_of_[at]].end++] = &members_[at];
  std::ranges::sort(disordered_);
  disordered_.erase(std::ranges::unique(disordered_).begin(), disordered_.end());
  for (const u32 group : disordered_) {
    repair_order({grouped_ + begin_of(group), grouped_ + groups_[group].end});
  }
}

}  // namespace wiremill::flow::cpu
