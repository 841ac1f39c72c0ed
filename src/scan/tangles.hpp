// Long patterns that repeat themselves, or each other, can nearly match a text everywhere, and comparing
// their tails would take the product of the lengths. The tables hold only the heads of such tangled patterns.
// From a head's hit on, the host runs a whole Aho-Corasick automaton of them, which reads each byte once.
#pragma once

#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "scan/walk.hpp"

namespace wiremill::scanning {

/// Only longer patterns are ever tangled.
inline constexpr u32 head_bytes = 64;

/// Whether the pattern is long, and has the bytes that the automaton reads in many places.
bool is_repetitive(std::string_view pattern, u32 span_at, u64 mask);

class Tangles {
 public:
  /// Says whether no earlier one has this head. If so, the head's hits carry this pattern's number. The bytes
  /// must last until finish().
  bool add(u32 pattern, std::string_view bytes);
  void finish();

  [[nodiscard]] bool any_among(std::span<const Hit> hits) const;

  /// Replaces the heads among sorted hits by the matches that start there. Gives up, and returns false, once
  /// there are more than `most`.
  bool resolve(const Text& text, bool ignore_case, std::size_t most, std::vector<Hit>& hits) const;

 private:
  static constexpr u32 none = ~0U;

  struct State {
    /// Most states have one child. The others are in `branches_`.
    u32 child = none;
    u32 failure = 0;
    /// The longest pattern that ends here.
    u32 ending = none;
    u8 byte = 0;
  };

  struct Ending {
    u32 pattern;
    u32 size;
    u32 next;
  };

  struct Added {
    u32 pattern;
    std::string_view bytes;
    u32 state = 0;
  };

  [[nodiscard]] bool is_head(Hit hit) const {
    return pattern_of(hit) < reaches_.size() && reaches_[pattern_of(hit)] != 0;
  }
  [[nodiscard]] u32 child_of(u32 state, u8 byte) const;
  [[nodiscard]] u32 step(u32 state, u8 byte) const;
  u32 add_child(u32 parent, u8 byte);

  std::vector<Added> added_;
  std::unordered_map<std::string_view, u32> heads_;
  /// By the number that a head carries: the longest pattern that starts with it.
  std::vector<u32> reaches_;
  std::vector<State> states_{1};
  std::unordered_map<u64, u32> branches_;
  std::vector<Ending> endings_;
};

}  // namespace wiremill::scanning
