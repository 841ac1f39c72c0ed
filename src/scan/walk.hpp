// From a place that the gram filter has passed to its matches, on either device.
#pragma once

#include <cstring>

#include "scan/tables.hpp"

namespace wiremill::scanning {

/// The GPU has no unaligned loads, so there the two aligned words around these eight bytes must exist.
WIREMILL_HD_INLINE u64 load_word(const u8* bytes) {
#ifdef __CUDA_ARCH__
  const auto misalignment = static_cast<u32>(reinterpret_cast<std::uintptr_t>(bytes) % 8);
  const auto* words = reinterpret_cast<const u64*>(bytes - misalignment);
  return __ldg(words) >> 8 * misalignment | __ldg(words + 1) << (63 - 8 * misalignment) << 1;
#else
  u64 word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
#endif
}

/// nvcc would load each field when it is first needed, and wait for memory each time.
WIREMILL_HD_INLINE Node load_node(const Node* node) {
#ifdef __CUDA_ARCH__
  return __builtin_bit_cast(Node, __ldg(reinterpret_cast<const uint4*>(node)));
#else
  return *node;
#endif
}

/// Lower-cases each of eight bytes that is an ASCII letter.
WIREMILL_HD_INLINE u64 lower_word(u64 word) {
  constexpr u64 ones = 0x0101'0101'0101'0101;
  const u64 ascii = word & 0x7f * ones;
  const u64 capitals = (ascii + (0x80 - 'A') * ones) & ~(ascii + (0x7f - 'Z') * ones) & ~word & 0x80 * ones;
  return word | capitals >> 2;
}

/// What one search looks at. It needs no padding.
struct Text {
  const u8* bytes = nullptr;
  u32 size = 0;
  /// Only matches that start before this are wanted.
  u32 owned = 0;

  /// Zeros stand for what lies past the end.
  [[nodiscard]] WIREMILL_HD_INLINE u64 word_at(u32 at) const {
    if (at >= 8 && at + 16 <= size) [[likely]]
      return load_word(bytes + at);
    u64 word = 0;
    for (u32 index = 0; index < 8 && at + index < size; ++index) word |= u64{bytes[at + index]} << 8 * index;
    return word;
  }

  /// The text from `begin` on, that owns what starts before `end`.
  [[nodiscard]] Text part(u32 begin, u32 end, u32 longest) const {
    return {.bytes = bytes + begin, .size = smaller(size, end + longest - 1) - begin, .owned = end - begin};
  }

  /// Grams from here on belong to no wanted match.
  [[nodiscard]] WIREMILL_HD u32 last_gram(const Tables& tables) const {
    return smaller(size, owned + tables.reach);
  }
};

WIREMILL_HD_INLINE Mark mark_of_span(const Filter& spans, const Tier& tier, const Text& text, u32 at) {
  return tier.mark_of_span(spans, text.word_at(at), tier.span > 8 ? text.word_at(at + tier.span - 8) : 0);
}

/// Compares outwards from the span. A comparison then ends where the span's bytes come again in the text and
/// not in the pattern, so all of them together read each byte a few times at most.
WIREMILL_HD_INLINE bool tail_matches(const Tables& tables, const Node& leaf, const Text& text, u32 start) {
  const auto differs = [&](u32 at, u32 count) {
    // First, so that it is under way during the branch in word_at().
    const u64 expected = load_word(tables.pattern_bytes + leaf.bytes_at + at);
    const u64 word = text.word_at(start + at);
    return (((tables.ignores_case ? lower_word(word) : word) ^ expected) & low_bytes(count)) != 0;
  };
  const auto middle = static_cast<u32>(-leaf.offset);
  for (u32 at = middle; at < leaf.size; at += 8) {
    if (differs(at, leaf.size - at)) return false;
  }
  for (u32 at = middle; at > 0;) {
    const u32 count = smaller(at, 8U);
    at -= count;
    if (differs(at, count)) return false;
  }
  return true;
}

WIREMILL_HD_INLINE bool guard_passes(const Tables& tables, u32 pattern, const Text& text, u32 start) {
  if (tables.guards == nullptr) return true;
  const Guard guard = tables.guards[pattern];
  if (start < guard.before || start - guard.before + 8 * guard.words > text.size) return true;
  for (u32 index = 0; index < guard.words; ++index) {
    const Guard::Word word = tables.guard_words[guard.first_word + index];
    if ((text.word_at(start - guard.before + 8 * index) & word.mask) != word.value) return false;
  }
  return true;
}

/// A walk from the span that starts at `at`, between two of its steps.
struct alignas(16) Walker {
  u32 at;
  /// Where to go if `key` leads nowhere.
  u32 node;
  u64 key;

  /// Follows the key. Says whether there is a node to visit.
  WIREMILL_HD_INLINE bool arrive(const Tables& tables) {
    if (const u32 child = key != no_key ? tables.follow(key) : no_node; child != no_node) node = child;
    return node != no_node;
  }

  [[nodiscard]] WIREMILL_HD_INLINE bool has_ended() const { return key == no_key && node == no_node; }
};

WIREMILL_HD_INLINE Walker start_walk(u32 tier_index, const Tier& tier, const Text& text, u32 at) {
  return {.at = at, .node = no_node, .key = key_from_root(tier_index, tier, text.word_at(at))};
}

/// Visits the walker's node, and calls emit(hit) if it is a leaf that matches.
template <class Emit>
WIREMILL_HD_INLINE void take_step(const Tables& tables, const Text& text, Walker& walker, Emit&& emit) {
  const Node here = load_node(tables.nodes + walker.node);
  const u32 place = walker.at + static_cast<u32>(here.offset);
  u64 key = no_key;
  if (here.pattern != Node::branch) {
    if (place < text.owned && place + here.size <= text.size && tail_matches(tables, here, text, place) &&
        guard_passes(tables, here.pattern, text, place))
      emit(make_hit(place, here.pattern));
  } else if (place < text.size) {
    const u8 byte = text.bytes[place];
    key = key_from_branch(walker.node, tables.ignores_case ? static_cast<u8>(lower_word(byte)) : byte);
  }
  walker = {.at = walker.at, .node = here.next, .key = key};
}

}  // namespace wiremill::scanning
