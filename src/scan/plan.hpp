// Choosing the tiers. A wide stride and a long gram both save time, but only long patterns allow them, and
// each tier is another pass over the text.
#pragma once

#include <vector>

#include "scan/rarity.hpp"

namespace wiremill::scanning {

struct TierPlan {
  /// It takes the patterns from this length up to the next tier's.
  u32 shortest = 0;
  u32 gram_bytes = 0;
  u32 stride = 0;
  u32 filter_words = 0;

  [[nodiscard]] u32 span() const { return gram_bytes + stride - 1; }
};

struct Plan {
  /// By length.
  std::vector<TierPlan> tiers;
  /// What one core is expected to spend on a byte of text.
  double cycles = 0;
};

Plan make_plan(const PatternList& patterns, const Rarity& rarity);

}  // namespace wiremill::scanning
