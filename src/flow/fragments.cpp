#include "flow/fragments.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace wiremill::flow {
namespace {

// The longest that a host waits for the rest of a datagram (RFC 8200).
constexpr Nanoseconds reassembly_time = 60 * one_second;

bool is_later(const Fragment& fragment) {
  return fragment.packet.observation.has(packet::trait::later_fragment);
}

}  // namespace

FragmentSet::FragmentSet(std::vector<Fragment> fragments) : fragments_(std::move(fragments)) {
  const auto both =
      std::ranges::partition(fragments_, [](const Fragment& f) { return !is_later(f); }).begin();
  const auto later =
      std::partition(both, fragments_.end(), [](const Fragment& f) { return f.datagrams.carrier != 0; });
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
    offer(fragment.datagrams.carrier, true);
    if (!is_later(fragment)) offer(fragment.datagrams.own, false);
  }
  std::ranges::sort(firsts_);
}

void FragmentSet::resolve_one(Fragment& later, const std::array<const FragmentSet*, 3>& sets) {
  packet::Observation& observation = later.packet.observation;
  const First wanted{
      .datagram = later.datagrams.own, .time = observation.time, .position = 0, .index = 0, .carrier = false};
  const packet::Packet* nearest = nullptr;
  bool in_tunnel = false;
  Nanoseconds distance = reassembly_time + 1;
  for (const FragmentSet* set : sets) {
    const auto after = std::ranges::lower_bound(set->firsts_, wanted);
    const auto end = after == set->firsts_.end() ? after : after + 1;
    for (auto first = after == set->firsts_.begin() ? after : after - 1; first != end; ++first) {
      if (first->datagram != wanted.datagram || std::abs(first->time - wanted.time) >= distance) continue;
      distance = std::abs(first->time - wanted.time);
      nearest = &set->fragments_[first->index].packet;
      in_tunnel = first->carrier;
    }
  }
  if (nearest == nullptr) return;
  later.packet.key = nearest->key;
  observation.side = nearest->observation.side;
  observation.role = nearest->key.is_icmp() ? nearest->observation.role : packet::Role::unknown;
  observation.window = nearest->observation.window;
  if (in_tunnel) {
    observation.ip_bytes = observation.payload_bytes;
    observation.ttl = nearest->observation.ttl;
  }
}

std::span<const Fragment> FragmentSet::resolve(const FragmentSet& previous, const FragmentSet& next,
                                               ThreadPool& pool) {
  constexpr std::size_t piece_size = 2048;
  const std::array<const FragmentSet*, 3> sets{&previous, this, &next};
  for (std::size_t index = both_begin_; index < later_begin_; ++index) resolve_one(fragments_[index], sets);
  const std::span<Fragment> later = std::span(fragments_).subspan(later_begin_);
  pool.for_each(divide_up(later.size(), piece_size), [&](std::size_t piece, unsigned) {
    const std::size_t end = smaller(later.size(), (piece + 1) * piece_size);
    for (std::size_t index = piece * piece_size; index < end; ++index) resolve_one(later[index], sets);
  });
  return std::span(fragments_).subspan(both_begin_);
}

}  // namespace wiremill::flow
