// ClamAV's language of hex bytes, wildcards, gaps and choices.
#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "signature/atoms.hpp"

namespace wiremill::signature::clamav {

inline constexpr u64 unbounded = u64{1} << 62;
/// In square brackets.
inline constexpr u64 most_skipped = 32;

/// Both ends are included.
struct Range {
  u64 least = 0;
  u64 most = 0;

  [[nodiscard]] bool holds(u64 value) const { return value >= least && value <= most; }
  Range operator+(Range other) const {
    return {.least = least + other.least, .most = smaller(most + other.most, unbounded)};
  }
};

/// (B), (L) or (W), perhaps negated.
struct ByteClass {
  char name = 'W';
  bool is_negated = false;
};

struct Step;
using Steps = std::vector<Step>;

struct Step {
  enum class Kind : u8 { run, skip, choice, none_of, byte_class };

  Kind kind = Kind::run;
  ByteClass byte_class;
  Range size;
  Run run;
  std::vector<Steps> members;
};

/// What lies between two gaps.
struct Part {
  /// From the end of the part before it.
  Range gap;
  Steps steps;
  Range size;
  /// Tests of its neighbours.
  std::optional<ByteClass> before;
  std::optional<ByteClass> after;
  /// "41[2-4]" at its start asks for a byte at that distance, and the part starts after it.
  std::optional<std::pair<MaskedByte, Range>> lone_byte;
};

struct Modifiers {
  bool ignores_case = false;
  bool is_wide = false;
  bool is_full_word = false;
};

/// A part's rarest atom.
struct Anchor {
  /// Of the group of parts that only bounded gaps divide.
  u32 first_part = 0;
  /// From that part's start to the atom.
  Range distance;
  Run run;
  Atom atom;
  /// Whether the matcher looks for it. A group without such an anchor is sought wherever it may start.
  bool is_listed = false;
};

struct Pattern {
  /// Throws FormatError.
  Pattern(std::string_view text, Modifiers modifiers);

  std::vector<Part> parts;
  /// One for each part.
  std::vector<Anchor> anchors;
  /// How many of them are listed.
  u32 atoms = 0;
  Modifiers modifiers;
};

}  // namespace wiremill::signature::clamav
