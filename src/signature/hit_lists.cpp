#include "signature/hit_lists.hpp"

#include <array>
#include <bit>

namespace wiremill::signature {

HitLists::HitLists(const Filter& filter, ThreadPool& pool, u32 listed_hits)
    : filter_(filter),
      pool_(pool),
      listed_hits_(listed_hits),
      lanes_(std::bit_floor(smaller(pool.threads(), 16U))) {}

void HitLists::Lane::add(const scanning::Item& item, u32& latest, u32 pattern, u64 at, u32 listed_hits,
                         std::size_t most_links) {
  constexpr u64 bytes_per_share = 16 << 20;
  if (latest >= chains.size() || chains[latest].pattern != pattern || chains[latest].subject != item.input) {
    latest = static_cast<u32>(chains.size());
    chains.push_back({.subject = item.input, .pattern = pattern});
  }
  Chain& chain = chains[latest];
  if (chain.floods) return;
  links.push_back({.at = at, .previous = chain.last});
  chain.last = static_cast<u32>(links.size() - 1);
  chain.floods = ++chain.size >= listed_hits * (1 + item.size / bytes_per_share) || links.size() > most_links;
}

void HitLists::add(const Batch& batch, const scanning::Found& found) {
  constexpr std::size_t most_links = 32 << 20;
  constexpr std::size_t hits_worth_threads = 16 << 10;
  const scanning::Automaton& automaton = *filter_.automaton;
  const auto lane_mask = static_cast<u32>(lanes_.size() - 1);
  const int lane_bits = std::popcount(lane_mask);
  const auto sort_out = [&](std::size_t index, unsigned) {
    constexpr std::size_t step = 1024;
    Lane& lane = lanes_[index];
    lane.latest_chains.resize((automaton.patterns().size() >> lane_bits) + 1);
    std::array<scanning::Hit, step> own;
    for (std::size_t first = 0; first < found.hits.size(); first += step) {
      std::size_t count = 0;
      for (const scanning::Hit hit : found.hits.subspan(first, smaller(step, found.hits.size() - first))) {
        own[count] = hit;
        count += (scanning::pattern_of(hit) & lane_mask) == index ? 1 : 0;
      }
      const scanning::Found share{.round = found.round, .at = found.at, .hits = std::span(own).first(count)};
      share.locate(automaton.patterns(), automaton.longest(), [&](const scanning::Located& hit) {
        lane.add(batch.items[hit.item], lane.latest_chains[hit.pattern >> lane_bits], hit.pattern, hit.at,
                 listed_hits_, most_links >> lane_bits);
      });
    }
  };
  if (found.hits.size() >= hits_worth_threads) {
    pool_.for_each(lanes_.size(), sort_out);
  } else {
    for (std::size_t lane = 0; lane < lanes_.size(); ++lane) sort_out(lane, 0);
  }
}

std::vector<AtomHits> HitLists::of(std::size_t subject) const {
  std::vector<AtomHits> hits;
  for (const Lane& lane : lanes_) {
    for (const Lane::Chain& chain :
         std::ranges::equal_range(lane.chains, subject, {}, &Lane::Chain::subject)) {
      for (u32 atom = filter_.last_atoms[chain.pattern]; atom != Filter::none;
           atom = filter_.earlier_twins[atom])
        hits.push_back({.atom = atom,
                        .last = chain.last,
                        .size = chain.size,
                        .floods = chain.floods,
                        .links = lane.links.data()});
    }
  }
  std::ranges::sort(hits, {}, &AtomHits::atom);
  return hits;
}

void HitLists::clear() {
  for (Lane& lane : lanes_) {
    lane.chains.clear();
    lane.links.clear();
  }
}

}  // namespace wiremill::signature
