#pragma once

#include "signature/clamav/pattern.hpp"
#include "signature/content.hpp"

namespace wiremill::signature::clamav {

struct Occurrences {
  /// Of the places where the last part completes a match.
  u64 count = 0;
  /// The last that was counted.
  u64 last = 0;
};

/// Counts up to `enough` matches whose first part starts within `start`. The pattern's listed anchors have
/// the atoms from `first_atom` on. Time is linear in the bytes around their hits.
Occurrences search(const Pattern& pattern, Range start, std::span<const AtomHit> hits, u32 first_atom,
                   u64 enough, View& view);

}  // namespace wiremill::signature::clamav
