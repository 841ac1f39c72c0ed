#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <span>

#include "scan/tails.hpp"
#include "wiremill/matcher.hpp"

namespace wiremill::scanning {

/// A byte that every pattern holds, as domain names hold a dot, with the pairs of bytes that follow it there.
/// Where a text has none of these triples, the CPU need not look at its grams.
struct Anchor {
  /// All bytes here have been masked with it.
  u8 byte_mask = 0xff;
  u8 byte = 0;
  /// The range of the next byte, which vectors can test.
  u8 least_next = 0xff;
  u8 most_next = 0;
  std::bitset<1 << 16> pairs;
  /// How far before and after the anchor a pattern's grams may start.
  u32 before = 0;
  u32 after = 0;

  [[nodiscard]] std::size_t pair_at(const u8* anchor) const {
    return (anchor[1] & byte_mask) << 8 | (anchor[2] & byte_mask);
  }
};

/// Nothing if there is no such byte, or if it is likely to be everywhere.
std::optional<Anchor> find_anchor(const PatternList& patterns, std::span<const Tail> tails, u8 byte_mask);

}  // namespace wiremill::scanning
