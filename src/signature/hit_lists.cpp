#include "signature/hit_lists.hpp"

#include <array>
#include <bit>
#include <utility>

namespace wiremill::signature {

HitLists::HitLists(const Filter& filter, Resources& resources, u32 listed_hits)
    : filter_(filter),
      resources_(resources),
      listed_hits_(listed_hits),
      lanes_(std::bit_floor(smaller(resources.pool.threads(), 16U))),
      lane_bits_(std::countr_zero(lanes_.size())) {}

bool HitLists::grow(Lane& lane) const {
  constexpr std::size_t least_links = 2048;
  constexpr std::size_t most_links = 32 << 20;
  const std::size_t size = smaller(larger(least_links, 4 * lane.links.size()), most_links >> lane_bits_);
  if (size == lane.links.size()) return false;
  Block memory = resources_.memory->allocate(size * sizeof(Link));
  const std::span links(reinterpret_cast<Link*>(memory.get()), size);
  std::ranges::copy(std::exchange(lane.links, links), links.begin());
  lane.link_memory = std::move(memory);
  return true;
}

void HitLists::add(Lane& lane, const scanning::Item& item, const scanning::Located& hit) const {
  constexpr u64 bytes_per_share = 4 << 20;
  u32& latest = lane.latest_chains[hit.pattern >> lane_bits_];
  if (latest >= lane.chains.size() || lane.chains[latest].pattern != hit.pattern ||
      lane.chains[latest].subject != item.input) {
    latest = static_cast<u32>(lane.chains.size());
    lane.chains.push_back({.subject = item.input, .pattern = hit.pattern});
  }
  Lane::Chain& chain = lane.chains[latest];
  if (chain.size >= listed_hits_ * (1 + item.size / bytes_per_share) ||
      (lane.links_used == lane.links.size() && !grow(lane))) {
    chain.flood = smaller(chain.flood, hit.at);
    return;
  }
  lane.links[lane.links_used] = {.at = hit.at, .previous = chain.last};
  chain.last = lane.links_used++;
  ++chain.size;
}

void HitLists::add(const Batch& batch, const scanning::Found& found) {
  constexpr std::size_t hits_worth_threads = 16 << 10;
  const scanning::Automaton& automaton = *filter_.automaton;
  const auto lane_mask = static_cast<u32>(lanes_.size() - 1);
  const auto sort_out = [&](std::size_t index, unsigned) {
    constexpr std::size_t step = 1024;
    Lane& lane = lanes_[index];
    lane.latest_chains.resize((automaton.patterns().size() >> lane_bits_) + 1);
    std::array<scanning::Hit, step> own;
    for (std::size_t first = 0; first < found.hits.size(); first += step) {
      std::size_t count = 0;
      for (const scanning::Hit hit : found.hits.subspan(first, smaller(step, found.hits.size() - first))) {
        own[count] = hit;
        count += (scanning::pattern_of(hit) & lane_mask) == index ? 1 : 0;
      }
      const scanning::Found share{.round = found.round, .at = found.at, .hits = std::span(own).first(count)};
      share.locate(automaton.patterns(), automaton.longest(),
                   [&](const scanning::Located& hit) { add(lane, batch.items[hit.item], hit); });
    }
  };
  if (found.hits.size() >= hits_worth_threads) {
    resources_.pool.for_each(lanes_.size(), sort_out);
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
                        .flood = chain.flood,
                        .links = lane.links.data()});
    }
  }
  std::ranges::sort(hits, {}, &AtomHits::atom);
  return hits;
}

void HitLists::clear() {
  for (Lane& lane : lanes_) {
    lane.chains.clear();
    lane.links_used = 0;
  }
}

}  // namespace wiremill::signature
