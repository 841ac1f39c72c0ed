#pragma once

#include "scan/tables.hpp"

namespace wiremill::scanning::cpu {

inline constexpr u32 grams_per_group = 64;

/// How far apart the grams of one call lie: a vector's lanes are four bytes wide.
inline u32 gram_step(const Tier& tier) { return larger(tier.stride, 4U); }

/// Tests groups of grams from `bytes` on, with the widest vectors that the processor has, and sets a bit in
/// `passed` for each that is in the tier's filter. It reads four bytes beyond the last group.
void filter_grams(const Tier& tier, const u32* filter_words, const u8* bytes, u32 groups, u64* passed);

}  // namespace wiremill::scanning::cpu
