// The compiled form of a set of patterns, which both devices read.
#pragma once

#include <array>

#include "core/portable.hpp"

namespace wiremill::scanning {

/// The automaton is cut off at this depth. The rest of a pattern is its tail.
inline constexpr u32 automaton_depth = 5;
inline constexpr u32 max_gram_bytes = 8;
inline constexpr u32 max_stride = 8;
inline constexpr u32 max_tiers = 6;
inline constexpr u32 no_node = ~0U;
inline constexpr u64 no_key = ~u64{0};

WIREMILL_HD constexpr u64 low_bytes(u32 count) { return count >= 8 ? ~u64{0} : (u64{1} << 8 * count) - 1; }

/// A Bloom filter whose bits for one key lie in one word.
struct Filter {
  u32 first_word = 0;
  /// A 32-bit hash, shifted by this, is the word's number.
  u32 shift = 31;

  [[nodiscard]] WIREMILL_HD u32 words() const { return (~0U >> shift) + 1; }
};

/// A key's place in a filter.
struct Mark {
  u32 word;
  u32 bits;

  [[nodiscard]] WIREMILL_HD_INLINE bool is_in(const u32* words) const { return (words[word] & bits) == bits; }
};

/// The patterns of a range of lengths. Each is known by one span of its bytes, which holds `stride` grams
/// that start one after the other. Looking at every stride-th gram of a text thus meets exactly one of them.
struct Tier {
  static constexpr u32 low_factor = 0x9e37'79b1;
  static constexpr u32 high_factor = 0x85eb'ca6b;
  /// Without it, a gram of zeros would test one bit twice.
  static constexpr u32 addend = 0x27d4'eb2f;

  // When case is ignored, the masks also drop the bit that tells the cases apart.
  u64 gram_mask = 0;
  u64 front_mask = 0;  ///< Of the span's first eight bytes,
  u64 back_mask = 0;   ///< and of its last eight, if it is longer.
  u32 stride = 0;
  u32 span = 0;
  Filter grams;

  /// `bytes` are those from the gram's start on. cpu/vectors.cpp does the same on vectors.
  [[nodiscard]] WIREMILL_HD_INLINE Mark mark_of_gram(u64 bytes) const {
    const u64 gram = bytes & gram_mask;
    const u32 hash =
        static_cast<u32>(gram) * low_factor + static_cast<u32>(gram >> 32) * high_factor + addend;
    constexpr u32 top = 1U << 31;
    return {.word = grams.first_word + (hash >> grams.shift),
            .bits = top >> (hash & 31) | top >> (hash >> 5 & 31)};
  }

  [[nodiscard]] WIREMILL_HD_INLINE Mark mark_of_span(const Filter& spans, u64 front, u64 back) const {
    const u64 hash =
        ((front & front_mask) + span) * 0x9e37'79b9'7f4a'7c15U + (back & back_mask) * 0xc949'd7c7'509e'6557U;
    const auto high = static_cast<u32>(hash >> 32);
    const u32 rest = (high ^ static_cast<u32>(hash)) * low_factor;
    return {.word = spans.first_word + (high >> spans.shift),
            .bits = 1U << (rest >> 27) | 1U << (rest >> 22 & 31) | 1U << (rest >> 17 & 31)};
  }
};

/// Where a path through the automaton ends, the tails hang in a tree. A branch reads one byte of the text,
/// and a leaf compares one pattern.
struct alignas(16) Node {
  static constexpr u32 branch = (1U << 28) - 1;

  /// Where to go once everything below this node is done, so that a walk needs no stack.
  u32 next;
  u32 bytes_at;
  u64 pattern : 28;
  u64 size : 18;
  /// From the span's start: of the byte that a branch reads, or of the pattern's start.
  i64 offset : 18;
};

/// A transition. A state of the automaton is named by the bytes that lead to it, so all the steps from the
/// root to the cut are one look-up.
struct Edge {
  u32 key_low = 0;
  u32 key_high = 0;
  u32 node = no_node;
};

WIREMILL_HD_INLINE u64 key_from_root(u32 tier_index, const Tier& tier, u64 front) {
  return u64{tier_index + 1} << 8 * automaton_depth | (front & tier.front_mask & low_bytes(automaton_depth));
}

WIREMILL_HD_INLINE u64 key_from_branch(u32 node, u8 byte) { return u64{node} << 8 | byte; }

/// Bytes around a pattern that should match too, under a mask. It spares the host most false alarms of a
/// signature with wildcards. Where it reaches beyond the text that is being searched, it is not tested.
struct alignas(8) Guard {
  struct alignas(16) Word {
    u64 value;
    u64 mask;
  };

  u32 first_word = 0;
  u16 words = 0;
  /// How far before the pattern it starts.
  u16 before = 0;
};

struct Tables {
  std::array<Tier, max_tiers> tiers;
  u32 tier_count = 0;
  Filter spans;
  u32 edge_slots = 0;
  /// No gram that is looked for lies further from its pattern's start.
  u32 reach = 0;
  bool ignores_case = false;

  /// The tiers' filters from the smallest on, then that of the spans.
  const u32* filter_words = nullptr;
  const Edge* edges = nullptr;
  const Node* nodes = nullptr;
  /// Lower-cased if case is ignored, and followed by padding for whole words.
  const u8* pattern_bytes = nullptr;
  /// By pattern, or null.
  const Guard* guards = nullptr;
  const Guard::Word* guard_words = nullptr;

  [[nodiscard]] WIREMILL_HD_INLINE u32 first_slot(u64 key) const {
    return static_cast<u32>((key * 0x9e37'79b9'7f4a'7c15U >> 32) * edge_slots >> 32);
  }

  /// The slot that holds the key, or the empty one where it would go.
  [[nodiscard]] WIREMILL_HD_INLINE u32 slot_of(u64 key) const {
    for (u32 slot = first_slot(key);; slot = slot + 1 == edge_slots ? 0 : slot + 1) {
      const Edge edge = edges[slot];
      if (edge.node == no_node || (edge.key_low | u64{edge.key_high} << 32) == key) return slot;
    }
  }

  [[nodiscard]] WIREMILL_HD_INLINE u32 follow(u64 key) const { return edges[slot_of(key)].node; }
};

/// A match's start in the upper half, and its pattern in the lower: they sort in the order of the results.
using Hit = u64;

WIREMILL_HD constexpr Hit make_hit(u32 start, u32 pattern) { return u64{start} << 32 | pattern; }
WIREMILL_HD constexpr u32 start_of(Hit hit) { return static_cast<u32>(hit >> 32); }
WIREMILL_HD constexpr u32 pattern_of(Hit hit) { return static_cast<u32>(hit); }

}  // namespace wiremill::scanning
