#include "signature/yara/judge.hpp"

#include <algorithm>
#include <iterator>

namespace wiremill::signature::yara {
namespace {

/// For tests of a match's neighbours.
constexpr u64 margin_bytes = 8;
/// Stretches that lie closer are joined, which spares a read.
constexpr u64 least_gap_bytes = 256;
/// A longer one would take memory that is not shared out.
constexpr u64 most_stretch_bytes = 16 << 20;

bool needs_whole_file(const Rule& rule) {
  return rule.needs_whole_file || std::ranges::any_of(rule.strings, &Sought::needs_whole_file);
}

bool may_occur(const Sought& string, std::span<const AtomHits> hits) {
  return string.first_atom == string.end_atom || !hits_of(hits, string.first_atom, string.end_atom).empty();
}

/// Every match holds a hit, so it lies inside a stretch and away from its ends. Says whether stretches will
/// do.
bool add_stretches(const Sought& string, const Trial& trial, std::vector<Stretch>& stretches) {
  const u64 size = trial.view.size();
  const u64 reach = string.longest + margin_bytes;
  const auto add_around = [&](u64 at) {
    if (at < size) stretches.push_back({.begin = at - smaller(at, reach), .end = smaller(size, at + reach)});
  };
  if (string.needs_whole_file) return !may_occur(string, trial.hits);
  if (string.place) {
    add_around(*string.place);
    return true;
  }
  const std::span<const AtomHits> all = hits_of(trial.hits, string.first_atom, string.end_atom);
  if (std::ranges::any_of(all, &AtomHits::floods)) return false;
  for (const AtomHits& hits : all) std::ranges::for_each(hits.places(), add_around);
  return true;
}

std::vector<Stretch> joined(std::vector<Stretch> stretches) {
  std::ranges::sort(stretches);
  std::vector<Stretch> all;
  for (const Stretch stretch : stretches) {
    if (all.empty() || stretch.begin > all.back().end + least_gap_bytes) all.push_back(stretch);
    all.back().end = larger(all.back().end, stretch.end);
  }
  return all;
}

}  // namespace

std::vector<u32> Judge::touched_by(std::span<const AtomHits> hits) const {
  std::vector<u32> waiting;
  constexpr u32 no_end = ~0U;
  for (hits = hits_of(hits, set_.first_atom, no_end); !hits.empty();) {
    const auto rule = std::ranges::upper_bound(set_.rules, hits.front().atom, {}, &Rule::end_atom);
    waiting.push_back(rule - set_.rules.begin());
    hits = hits_of(hits, rule->end_atom, no_end);
  }
  std::set<u32> touched;
  while (!waiting.empty()) {
    const u32 rule = waiting.back();
    waiting.pop_back();
    if (touched.insert(rule).second)
      std::ranges::copy(set_.rules[rule].needed_by, std::back_inserter(waiting));
  }
  return {touched.begin(), touched.end()};
}

std::vector<u32> Judge::candidates(Trial& trial) const {
  std::vector<u32> open;
  std::ranges::set_union(set_.always, touched_by(trial.hits), std::back_inserter(open));
  // All others are false. The values are left that way for the next file.
  thread_local std::vector<Value> values;
  thread_local std::vector<u8> occurs;
  values.resize(larger(values.size(), set_.rules.size()), Value::nothing());
  const std::shared_ptr<void> reset(nullptr, [&](void*) {
    for (const u32 rule : open) values[rule] = Value::nothing();
  });
  for (const u32 number : open) {
    const Rule& rule = set_.rules[number];
    occurs.clear();
    for (const Sought& string : rule.strings) occurs.push_back(may_occur(string, trial.hits) ? 1 : 0);
    const Value value = rule.condition.evaluate({.file = &trial.view, .may_occur = occurs, .rules = values});
    values[number] = value.may_hold() ? Value{} : Value::nothing();
  }
  const auto may_hold = [&](u32 rule) { return values[rule].may_hold(); };
  std::vector<u32> found;
  std::ranges::copy_if(open, std::back_inserter(found), [&](u32 number) {
    const Rule& rule = set_.rules[number];
    return may_hold(number) && !rule.facts.is_private &&
           std::ranges::all_of(set_.name_spaces[rule.name_space].globals, may_hold);
  });
  return found;
}

std::vector<Stretch> Judge::stretches_for(std::span<const u32> closure, const Trial& trial) const {
  std::vector<Stretch> whole{{.begin = 0, .end = trial.view.size()}};
  std::vector<Stretch> stretches;
  for (const u32 number : closure) {
    const Rule& rule = set_.rules[number];
    if (rule.needs_whole_file) return whole;
    for (const Sought& string : rule.strings) {
      if (!add_stretches(string, trial, stretches)) return whole;
    }
  }
  stretches = joined(std::move(stretches));
  const auto is_long = [](Stretch stretch) { return stretch.end - stretch.begin > most_stretch_bytes; };
  return std::ranges::any_of(stretches, is_long) ? whole : stretches;
}

std::shared_ptr<const Judge::Group> Judge::group_of(const std::vector<u32>& chosen) const {
  // Files can ask for ever new combinations.
  constexpr std::size_t most_grouped_rules = 1 << 16;
  constexpr std::size_t rules_per_group = 3;
  std::unique_lock lock(mutex_);
  if (const auto known = groups_.find(chosen); known != groups_.end()) return known->second;
  lock.unlock();
  const std::vector<u32> closure = set_.closure_of(chosen);
  auto group = std::make_shared<const Group>(Group{.closure = closure, .verifier = set_.compile(closure)});
  lock.lock();
  if (grouped_rules_ > most_grouped_rules) {
    groups_.clear();
    grouped_rules_ = 0;
  }
  grouped_rules_ += closure.size() + rules_per_group;
  return groups_.try_emplace(chosen, std::move(group)).first->second;
}

void Judge::verify(const std::vector<u32>& chosen, Trial& trial, std::set<u32>& matched) const {
  const std::shared_ptr<const Group> group = group_of(chosen);
  const std::vector<Stretch> stretches = stretches_for(group->closure, trial);
  const Outcome outcome = group->verifier.run(trial.view, stretches);
  for (const Stretch stretch : stretches) trial.bytes_verified += stretch.end - stretch.begin;
  for (const u32 rule : outcome.matched) matched.insert(group->closure[rule]);
  for (const u32 rule : outcome.flooded) {
    if (const u32 number = group->closure[rule]; !matched.contains(number) && trial.doubt.empty())
      trial.doubt = "libyara counts only a million matches of a string of " + set_.rules[number].facts.name;
  }
}

/// A rule that its hits have brought up is compiled alone, since files share few combinations of these. Those
/// that come up without a hit, and those that read the whole file, are worth a pass together.
void Judge::judge(Trial& trial) const {
  std::vector<u32> open;
  trial.attempt([&] { open = candidates(trial); });
  constexpr u64 least_bytes_worth_a_group = 1 << 20;
  std::vector<std::vector<u32>> groups(3);
  for (const u32 rule : open) {
    const bool reads_all = needs_whole_file(set_.rules[rule]);
    if (std::ranges::binary_search(set_.always, rule)) {
      groups[reads_all ? 0 : 1].push_back(rule);
    } else if (reads_all && trial.view.size() >= least_bytes_worth_a_group) {
      groups[2].push_back(rule);
    } else {
      groups.push_back({rule});
    }
  }
  std::set<u32> matched;
  for (const std::vector<u32>& chosen : groups) {
    if (chosen.empty() || trial.attempt([&] { verify(chosen, trial, matched); }) || chosen.size() == 1)
      continue;
    // One rule's failure must not leave the others undecided.
    for (const u32 rule : chosen) trial.attempt([&] { verify({rule}, trial, matched); });
  }
  for (const u32 rule : matched) {
    const RuleFacts& facts = set_.rules[rule].facts;
    trial.findings.push_back(
        {.name = facts.name, .name_space = facts.name_space, .tags = facts.tags, .meta = facts.meta});
  }
}

}  // namespace wiremill::signature::yara
