// The loops that run on the widest vectors that the processor has.
#pragma once

#include "scan/anchor.hpp"
#include "scan/tables.hpp"

namespace wiremill::scanning::cpu {

inline constexpr u32 grams_per_group = 64;

/// How far apart the grams of one call lie: a vector's lanes are four bytes wide.
inline u32 gram_step(const Tier& tier) { return larger(tier.stride, 4U); }

/// Tests groups of grams from `bytes` on, and sets a bit in `passed` for each that is in the tier's filter.
/// It reads four bytes beyond the last group.
void filter_grams(const Tier& tier, const u32* filter_words, const u8* bytes, u32 groups, u64* passed);

inline constexpr u32 bytes_per_anchor_group = 64;

/// Sets a bit in `found` for each byte that is the anchor's and is followed by one in its range.
void find_anchors(const Anchor& anchor, const u8* bytes, u32 groups, u64* found);

}  // namespace wiremill::scanning::cpu
