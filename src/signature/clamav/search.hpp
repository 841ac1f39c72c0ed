#pragma once

#include "signature/clamav/pattern.hpp"
#include "signature/content.hpp"
#include "signature/hits.hpp"

namespace wiremill::signature::clamav {

struct Occurrences {
  /// Of the places where the last part completes a match.
  u64 count = 0;
  /// The last that was counted.
  u64 last = 0;
};

/// The pattern's listed anchors have the atoms from `first_atom` on.
inline bool has_every_atom(const Pattern& pattern, std::span<const AtomHits> hits, u32 first_atom) {
  return hits_of(hits, first_atom, first_atom + pattern.atoms).size() == pattern.atoms;
}

/// Counts up to `enough` matches whose first part starts within `start`. Time is linear in the bytes around
/// the hits.
Occurrences search(const Pattern& pattern, Range start, std::span<const AtomHits> hits, u32 first_atom,
                   u64 enough, View& view);

}  // namespace wiremill::signature::clamav
