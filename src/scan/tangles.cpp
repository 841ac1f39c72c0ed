#include "scan/tangles.hpp"

#include <algorithm>
#include <utility>

namespace wiremill::scanning {

bool is_repetitive(std::string_view pattern, u32 span_at, u64 mask) {
  constexpr int most_places = 4;
  if (pattern.size() <= head_bytes) return false;
  const Text text{.bytes = reinterpret_cast<const u8*>(pattern.data()),
                  .size = static_cast<u32>(pattern.size())};
  const u64 window = text.word_at(span_at);
  int places = 0;
  for (u32 at = 0; at < text.size; ++at)
    places += static_cast<int>(((text.word_at(at) ^ window) & mask) == 0);
  return places > most_places;
}

bool Tangles::add(u32 pattern, std::string_view bytes) {
  added_.push_back({.pattern = pattern, .bytes = bytes});
  const auto [head, is_new] = heads_.try_emplace(bytes.substr(0, head_bytes), pattern);
  reaches_.resize(larger<std::size_t>(reaches_.size(), pattern + 1));
  reaches_[head->second] = larger<u32>(reaches_[head->second], bytes.size());
  return is_new;
}

u32 Tangles::child_of(u32 state, u8 byte) const {
  const State& here = states_[state];
  if (here.child == none || here.byte == byte) return here.child;
  const auto found = branches_.find(key_from_branch(state, byte));
  return found == branches_.end() ? none : found->second;
}

u32 Tangles::step(u32 state, u8 byte) const {
  for (;; state = states_[state].failure) {
    if (const u32 child = child_of(state, byte); child != none) return child;
    if (state == 0) return 0;
  }
}

u32 Tangles::add_child(u32 parent, u8 byte) {
  const auto child = static_cast<u32>(states_.size());
  const u32 failure = parent == 0 ? 0 : step(states_[parent].failure, byte);
  states_.push_back({.failure = failure, .ending = states_[failure].ending});
  if (State& above = states_[parent]; above.child == none) {
    above.child = child;
    above.byte = byte;
  } else {
    branches_.emplace(key_from_branch(parent, byte), child);
  }
  return child;
}

/// All patterns go one byte deeper at a time, so the state that a new one fails to is complete.
void Tangles::finish() {
  for (u32 depth = 0; !added_.empty(); ++depth) {
    for (auto& [pattern, bytes, state] : added_) {
      const u32 child = child_of(state, bytes[depth]);
      state = child != none ? child : add_child(state, bytes[depth]);
      if (bytes.size() != depth + 1) continue;
      const u32 shorter = std::exchange(states_[state].ending, static_cast<u32>(endings_.size()));
      endings_.push_back({.pattern = pattern, .size = depth + 1, .next = shorter});
    }
    std::erase_if(added_, [&](const Added& added) { return added.bytes.size() == depth + 1; });
  }
  heads_.clear();
}

bool Tangles::any_among(std::span<const Hit> hits) const {
  return !endings_.empty() && std::ranges::any_of(hits, [&](Hit hit) { return is_head(hit); });
}

bool Tangles::resolve(const Text& text, bool ignore_case, std::size_t most, std::vector<Hit>& hits) const {
  if (!any_among(hits)) return true;
  std::vector<Hit> found;
  u32 state = 0;
  u32 at = 0;
  for (const Hit hit : hits) {
    if (!is_head(hit)) {
      found.push_back(hit);
      continue;
    }
    if (start_of(hit) > at) {
      at = start_of(hit);
      state = 0;
    }
    for (const u32 end = smaller(text.size, start_of(hit) + reaches_[pattern_of(hit)]); at < end;) {
      state = step(state, ignore_case ? static_cast<u8>(lower_word(text.bytes[at])) : text.bytes[at]);
      ++at;
      for (u32 index = states_[state].ending; index != none && at - endings_[index].size < text.owned;
           index = endings_[index].next)
        found.push_back(make_hit(at - endings_[index].size, endings_[index].pattern));
      if (found.size() > most) return false;
    }
  }
  if (!std::ranges::is_sorted(found)) std::ranges::sort(found);
  hits = std::move(found);
  return true;
}

}  // namespace wiremill::scanning
