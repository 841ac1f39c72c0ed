#pragma once

#include <vector>

#include "scan/cpu/vectors.hpp"
#include "scan/walk.hpp"

namespace wiremill::scanning::cpu {

/// Finds the hits of a text on one thread. Each stage takes a whole block before the next, so that its
/// look-ups do not wait for each other.
class Sieve {
 public:
  Sieve(const Tables& tables, const std::optional<Anchor>& anchor, Loops loops)
      : tables_(tables), anchor_(anchor), loops_(loops) {}

  /// Appends them in no order. Gives up, and returns false, once there are more than `most`.
  bool find(const Text& text, std::size_t most, std::vector<Hit>& hits);

 private:
  struct Range {
    u32 begin;
    u32 end;
  };

  void choose_ranges(Range block);
  u32* pass_grams(const Tier& tier, Range range, u32* out) const;
  void pass_spans(u32 tier_index, std::size_t grams);
  bool walk(std::size_t most, std::vector<Hit>& hits);

  Tables tables_;
  const std::optional<Anchor>& anchor_;
  Loops loops_;
  /// Blocks to go until the anchor is tried again.
  u32 anchor_pause_ = 0;
  Text text_;
  std::vector<Range> ranges_;
  /// Places in the text.
  std::vector<u32> grams_;
  std::vector<Mark> marks_;
  std::vector<Walker> walkers_;
};

}  // namespace wiremill::scanning::cpu
