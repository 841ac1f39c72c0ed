// What the filter looks for in place of a YARA string.
#pragma once

#include <optional>
#include <vector>

#include "signature/atoms.hpp"

// NOLINTBEGIN(readability-identifier-naming): libyara's.
struct RE_NODE;
struct YR_STRING;
// NOLINTEND(readability-identifier-naming)

namespace wiremill::signature::yara {

/// Every match holds one of the runs. If there are none, nothing is known.
struct Needles {
  std::vector<Run> runs;
  /// No match is longer.
  u64 longest = 0;

  /// The poorest of their atoms.
  [[nodiscard]] Atom weakest() const;
};

/// Of a hex string, a regex or base64's spellings, before the string's modifiers.
Needles needles_of(const RE_NODE& root);

struct String {
  /// `parsed` is absent for plain text.
  String(const YR_STRING& string, std::optional<Needles> parsed);

  Needles needles;
  /// If the condition asks for it at one place only.
  std::optional<u64> place;
  /// libyara joins its pieces only within one block.
  bool has_long_jump = false;
};

}  // namespace wiremill::signature::yara
