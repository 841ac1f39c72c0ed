#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/thread_pool.hpp"
#include "packet/decode.hpp"

namespace wiremill::flow {

/// What decoding notes of a fragment.
struct FragmentNote {
  packet::Datagrams datagrams;
  u32 position;
};

struct Fragment {
  packet::Packet packet;
  packet::Datagrams datagrams;
  u32 position;  ///< Among the records of its round.
};

/// The IP fragments of one round. Only a datagram's first fragment has ports, so the others borrow its key.
class FragmentSet {
 public:
  FragmentSet() = default;
  FragmentSet(std::vector<Fragment> fragments, packet::Measure measure);

  /// Gives each later fragment the key of its first fragment, from this round or
  /// the ones beside it. One that has none keeps a key without ports. Returns the later fragments.
  std::span<const Fragment> resolve(const FragmentSet& previous, const FragmentSet& next, ThreadPool& pool);

  /// Once its round is folded, only the first fragments are still needed.
  void drop_later();

 private:
  struct First {
    u64 datagram;
    Nanoseconds time;
    u32 position;
    u32 index;  ///< In fragments_.
    bool carrier;

    auto operator<=>(const First&) const = default;
  };

  struct Match {
    const Fragment* fragment = nullptr;
    bool carrier = false;
    Nanoseconds distance = end_of_time;
  };

  using Neighbours = std::array<const FragmentSet*, 3>;

  static Match find_first(const Fragment& later, const Neighbours& sets);
  void resolve_one(Fragment& later, const Neighbours& sets) const;

  /// First those that are only first fragments, then those that are both kinds, then the later ones.
  std::vector<Fragment> fragments_;
  packet::Measure measure_ = packet::Measure::ip;
  std::size_t both_begin_ = 0;
  std::size_t later_begin_ = 0;
  std::vector<First> firsts_;  ///< Sorted.
};

}  // namespace wiremill::flow
