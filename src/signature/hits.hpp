// Where the filter has found atoms in one file.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "core/portable.hpp"

namespace wiremill::signature {

/// Most hits belong to signatures that the absence of another atom rules out. So they are only chained as
/// they come, and never sorted.
struct Link {
  u64 at;
  /// The same atom's hit before this one.
  u32 previous;
};

/// All hits of one atom.
struct AtomHits {
  /// In ascending order.
  [[nodiscard]] std::vector<u64> places() const {
    std::vector<u64> all(size);
    for (u32 link = last, left = size; left != 0; link = links[link].previous) all[--left] = links[link].at;
    return all;
  }

  [[nodiscard]] bool floods() const { return flood != no_flood; }

  static constexpr u64 no_flood = ~u64{0};

  u32 atom;
  u32 last;
  u32 size;
  /// If it is very common here, places from this one on are not listed.
  u64 flood;
  const Link* links;
};

/// Those of the atoms from `begin` and before `end`, out of a list that is sorted by atom.
inline std::span<const AtomHits> hits_of(std::span<const AtomHits> hits, u32 begin, u32 end) {
  const auto first = std::ranges::lower_bound(hits, begin, {}, &AtomHits::atom);
  return {first, std::ranges::lower_bound(first, first + smaller<i64>(hits.end() - first, end - begin), end,
                                          {}, &AtomHits::atom)};
}

}  // namespace wiremill::signature
