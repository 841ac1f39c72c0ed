// A long pattern that repeats itself can match a repetitive text almost everywhere, and comparing it each
// time would take the product of their lengths. A search therefore only glances at such a pattern. Its hits
// are then confirmed in order, each reusing what the one before it has read.
#pragma once

#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "scan/walk.hpp"

namespace wiremill::scanning {

/// Whether the pattern is long, and has the bytes that the automaton reads in many places.
bool is_repetitive(std::string_view pattern, u32 span_at, u64 mask);

class Repeats {
 public:
  /// The bytes must outlive this object.
  void add(u32 pattern, std::string_view bytes);

  [[nodiscard]] bool any_among(std::span<const Hit> hits) const;

  /// Removes the false ones from sorted hits, and returns how many are left.
  std::size_t confirm(const Text& text, bool ignore_case, std::span<Hit> hits) const;

 private:
  struct Pattern {
    std::string_view bytes;
    /// For each shift above 0, how far the pattern agrees with itself.
    std::vector<u16> self_agreement;
  };

  [[nodiscard]] bool has(u32 pattern) const { return pattern < marked_.size() && marked_[pattern]; }

  std::vector<bool> marked_;
  std::unordered_map<u32, Pattern> patterns_;
};

}  // namespace wiremill::scanning
