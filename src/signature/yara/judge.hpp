#pragma once

#include <map>
#include <mutex>
#include <set>

#include "signature/subject.hpp"
#include "signature/yara/rule_set.hpp"

namespace wiremill::signature::yara {

/// Rules out what it can, and has libyara decide the rest. Safe on any thread.
class Judge {
 public:
  explicit Judge(const RuleSet& set) : set_(set) {}

  /// Adds findings in the order of the rules.
  void judge(Trial& trial) const;

 private:
  /// Rules that are compiled together, when they are first needed.
  struct Group {
    std::vector<u32> closure;
    Verifier verifier;
  };

  /// Sorted.
  [[nodiscard]] std::vector<u32> touched_by(std::span<const AtomHits> hits) const;
  [[nodiscard]] std::vector<u32> candidates(Trial& trial) const;
  [[nodiscard]] std::vector<Stretch> stretches_for(std::span<const u32> closure, const Trial& trial) const;
  [[nodiscard]] std::shared_ptr<const Group> group_of(const std::vector<u32>& chosen) const;
  void verify(const std::vector<u32>& chosen, Trial& trial, std::set<u32>& matched) const;

  const RuleSet& set_;
  mutable std::mutex mutex_;
  mutable std::map<std::vector<u32>, std::shared_ptr<const Group>> groups_;
  mutable std::size_t grouped_rules_ = 0;
};

}  // namespace wiremill::signature::yara
