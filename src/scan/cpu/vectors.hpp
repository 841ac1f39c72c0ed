// The loops that run on the widest vectors that the processor has.
#pragma once

#include "scan/anchor.hpp"
#include "scan/tables.hpp"

namespace wiremill::scanning::cpu {

inline constexpr u32 grams_per_group = 64;

/// How far apart the grams of one call lie: a vector's lanes are four bytes wide.
inline u32 gram_step(const Tier& tier) { return larger(tier.stride, 4U); }

inline constexpr u32 bytes_per_anchor_group = 64;

struct Loops {
  /// Tests groups of grams from `bytes` on, and sets a bit in `passed` for each that is in the tier's filter.
  /// It reads four bytes beyond the last group.
  void (*filter_grams)(const Tier& tier, const u32* filter_words, const u8* bytes, u32 groups, u64* passed);

  /// Sets a bit in `found` for each byte that is the anchor's and is followed by one in its range.
  void (*find_anchors)(const Anchor& anchor, const u8* bytes, u32 groups, u64* found);
};

Loops widest_loops(u32 most_bits);

}  // namespace wiremill::scanning::cpu
