#include "flow/fragments.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace wiremill::flow {
namespace {

// The longest that a host waits for the rest of a datagram (RFC 8200).
constexpr Nanoseconds reassembly_time = 60 * one_second;

// Fragments mostly come in order, so a first fragment this recent wins over a nearer one that follows.
constexpr Nanoseconds recent = one_second / 2;

bool is_later(const Fragment& fragment) {
  return fragment.packet.observation.has(packet::trait::later_fragment);
}

}  // namespace

FragmentSet::FragmentSet(std::vector<Fragment> fragments, packet::Measure measure)
    : fragments_(std::move(fragments)), measure_(measure) {
  const auto both =
      std::ranges::partition(fragments_, [](const Fragment& f) { return !is_later(f); }).begin();
  const auto later = std::partition(both, fragments_.end(),
                                    [](const Fragment& f) { return f.datagrams.carrier.datagram != 0; });
  both_begin_ = both - fragments_.begin();
  later_begin_ = later - fragments_.begin();
  // Each may lend its key to the next, so their order must not be left to the threads that found them.
  std::ranges::sort(both, later, {}, &Fragment::position);

  for (u32 index = 0; index < later_begin_; ++index) {
    const Fragment& fragment = fragments_[index];
    const auto offer = [&](u64 datagram, bool carrier) {
      if (datagram == 0) return;
      firsts_.push_back({.datagram = datagram,
                         .time = fragment.packet.observation.time,
                         .position = fragment.position,
                         .index = index,
                         .carrier = carrier});
    };
    offer(fragment.datagrams.carrier.datagram, true);
    if (!is_later(fragment)) offer(fragment.datagrams.own.datagram, false);
  }
  std::ranges::sort(firsts_);
}

void FragmentSet::drop_later() {
  fragments_ =
      std::vector(fragments_.begin(), fragments_.begin() + static_cast<std::ptrdiff_t>(later_begin_));
}

FragmentSet::Match FragmentSet::find_first(const Fragment& later, const Neighbours& sets) {
  const u64 datagram = later.datagrams.own.datagram;
  const Nanoseconds time = later.packet.observation.time;
  const std::array<u32, 3> positions{~0U, later.position, 0};
  Match before;
  Match after;
  for (std::size_t round = 0; round < sets.size(); ++round) {
    const FragmentSet& set = *sets[round];
    const auto consider = [&](const First& first, Match& best, bool wins_ties) {
      const Nanoseconds distance = std::abs(first.time - time);
      if (first.datagram != datagram || distance > reassembly_time) return;
      if (distance < best.distance || (wins_ties && distance == best.distance)) {
        best = {.fragment = &set.fragments_[first.index], .carrier = first.carrier, .distance = distance};
      }
    };
    const auto next = std::ranges::lower_bound(
        set.firsts_,
        First{
            .datagram = datagram, .time = time, .position = positions[round], .index = 0, .carrier = false});
    if (next != set.firsts_.begin()) consider(next[-1], before, true);
    if (next != set.firsts_.end()) consider(*next, after, false);
  }
  return before.distance <= larger(recent, after.distance) ? before : after;
}

void FragmentSet::resolve_one(Fragment& later, const Neighbours& sets) const {
  const Match match = find_first(later, sets);
  if (match.fragment == nullptr) return;
  const packet::Observation& first = match.fragment->packet.observation;
  packet::Observation& observation = later.packet.observation;
  later.packet.key = match.fragment->packet.key;
  observation.side = first.side;
  observation.role = later.packet.key.is_icmp() ? first.role : packet::Role::unknown;
  observation.window = first.window;
  if (first.has(packet::trait::sequenced)) {
    const packet::Share& share =
        match.carrier ? match.fragment->datagrams.carrier : match.fragment->datagrams.own;
    observation.sequence = first.sequence + first.payload_bytes + (later.datagrams.own.border - share.border);
    observation.traits |= packet::trait::sequenced;
  }
  if (match.carrier) {
    if (measure_ != packet::Measure::wire) observation.ip_bytes = observation.payload_bytes;
    observation.ttl = first.ttl;
  }
}

std::span<const Fragment> FragmentSet::resolve(const FragmentSet& previous, const FragmentSet& next,
                                               ThreadPool& pool) {
  constexpr std::size_t piece_size = 2048;
  const Neighbours sets{&previous, this, &next};
  for (std::size_t index = both_begin_; index < later_begin_; ++index) resolve_one(fragments_[index], sets);
  const std::span<Fragment> later = std::span(fragments_).subspan(later_begin_);
  pool.for_each(divide_up(later.size(), piece_size), [&](std::size_t piece, unsigned) {
    const std::size_t end = smaller(later.size(), (piece + 1) * piece_size);
    for (std::size_t index = piece * piece_size; index < end; ++index) resolve_one(later[index], sets);
  });
  return std::span(fragments_).subspan(both_begin_);
}

}  // namespace wiremill::flow
