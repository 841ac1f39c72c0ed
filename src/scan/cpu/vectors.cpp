// Highway compiles this file once for each instruction set.
#include "scan/cpu/vectors.hpp"

#include <array>
#include <cstring>

#include "core/prefetch.hpp"

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "scan/cpu/vectors.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wiremill::scanning::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t prefetch_distance = 8192;

using Words = hn::CappedTag<u32, 16>;
using Vector = hn::Vec<Words>;

HWY_INLINE Vector load(const u8* bytes) {
  Vector words;
  // The narrowest target would load a word as if it were aligned.
  alignas(64) std::array<u32, hn::MaxLanes(Words())> copy;
  if constexpr (HWY_TARGET == HWY_SCALAR) {
    std::memcpy(copy.data(), bytes, sizeof copy);
    words = hn::Load(Words(), copy.data());
  } else {
    words = hn::LoadU(Words(), reinterpret_cast<const u32*>(bytes));
  }
  return words;
}

/// Tier::mark_of_gram and Mark::is_in, for a vector of grams.
template <u32 Step, bool IsLong>
void filter(const Tier& tier, const u32* filter_words, const u8* bytes, u32 groups, u64* passed) {
  const Words words;
  const hn::RebindToSigned<Words> indexes;
  const std::size_t lanes = hn::Lanes(words);
  const Vector low_mask = hn::Set(words, static_cast<u32>(tier.gram_mask));
  const Vector high_mask = hn::Set(words, static_cast<u32>(tier.gram_mask >> 32));
  const Vector shift = hn::Set(words, tier.grams.shift);
  const Vector bit_mask = hn::Set(words, 31);
  filter_words += tier.grams.first_word;
  for (u32 group = 0; group < groups; ++group) {
    for (std::size_t line = 0; line < Step; ++line)
      prefetch_ahead(bytes + line * cache_line_bytes, prefetch_distance);
    u64 bits = 0;
#pragma GCC unroll 8
    for (std::size_t first = 0; first < grams_per_group; first += lanes, bytes += Step * lanes) {
      Vector low = load(bytes);
      Vector high = load(bytes + (Step == 4 ? 4 : 4 * lanes));
#if HWY_TARGET != HWY_SCALAR
      if constexpr (Step == 8) {
        const Vector first_half = low;
        low = hn::ConcatEven(words, high, first_half);
        high = hn::ConcatOdd(words, high, first_half);
      }
#endif
      Vector hash = hn::Add(hn::Mul(hn::And(low, low_mask), hn::Set(words, Tier::low_factor)),
                            hn::Set(words, Tier::addend));
      if constexpr (IsLong)
        hash = hn::Add(hash, hn::Mul(hn::And(high, high_mask), hn::Set(words, Tier::high_factor)));
      const Vector word = hn::GatherIndex(words, filter_words, hn::BitCast(indexes, hn::Shr(hash, shift)));
      const Vector both = hn::And(hn::Shl(word, hn::And(hash, bit_mask)),
                                  hn::Shl(word, hn::And(hn::ShiftRight<5>(hash), bit_mask)));
      u64 found = 0;
      hn::StoreMaskBits(indexes, hn::Lt(hn::BitCast(indexes, both), hn::Zero(indexes)),
                        reinterpret_cast<u8*>(&found));
      bits |= found << first;
    }
    passed[group] = bits;
  }
}

void filter_any(const Tier& tier, const u32* filter_words, const u8* bytes, u32 groups, u64* passed) {
  const bool is_long = tier.gram_mask >> 32 != 0;
  if (gram_step(tier) == 8) {
    (is_long ? filter<8, true> : filter<8, false>)(tier, filter_words, bytes, groups, passed);
  } else {
    (is_long ? filter<4, true> : filter<4, false>)(tier, filter_words, bytes, groups, passed);
  }
}

void mark_anchors(const Anchor& anchor, const u8* bytes, u32 groups, u64* found) {
  const hn::CappedTag<u8, bytes_per_anchor_group> octets;
  const auto mask = hn::Set(octets, anchor.byte_mask);
  const auto wanted = hn::Set(octets, anchor.byte);
  const auto least = hn::Set(octets, anchor.least_next);
  const auto most = hn::Set(octets, anchor.most_next);
  for (u32 group = 0; group < groups; ++group) {
    prefetch_ahead(bytes, prefetch_distance);
    u64 bits = 0;
    for (std::size_t first = 0; first < bytes_per_anchor_group;
         first += hn::Lanes(octets), bytes += hn::Lanes(octets)) {
      const auto next = hn::And(hn::LoadU(octets, bytes + 1), mask);
      const auto both = hn::And(hn::Eq(hn::And(hn::LoadU(octets, bytes), mask), wanted),
                                hn::Eq(hn::Min(hn::Max(next, least), most), next));
      u64 own = 0;
      hn::StoreMaskBits(octets, both, reinterpret_cast<u8*>(&own));
      bits |= own << first;
    }
    found[group] = bits;
  }
}

Loops loops() { return {.filter_grams = filter_any, .find_anchors = mark_anchors}; }

}  // namespace
}  // namespace wiremill::scanning::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wiremill::scanning::cpu {

// Highway's own dispatch needs its shared library, which spends 4 ms on a timer whenever it is loaded.
Loops widest_loops([[maybe_unused]] u32 most_bits) {
#if HWY_TARGETS & HWY_AVX3
  if (most_bits >= 512 && __builtin_cpu_supports("x86-64-v4")) return N_AVX3::loops();
#endif
#if HWY_TARGETS & HWY_AVX2
  if (most_bits >= 256 && __builtin_cpu_supports("x86-64-v3")) return N_AVX2::loops();
#endif
  return HWY_STATIC_DISPATCH(loops)();
}

}  // namespace wiremill::scanning::cpu
#endif
