#pragma once

#include <vector>

#include "scan/walk.hpp"

namespace wiremill::scanning::cpu {

/// Finds the hits of a text on one thread. Each stage takes a whole block before the next, so that its
/// look-ups do not wait for each other.
class Sieve {
 public:
  /// Appends them in no order. Gives up, and returns false, once there are more than `most`.
  bool find(const Tables& tables, const Text& text, std::size_t most, std::vector<Hit>& hits);

 private:
  std::size_t pass_grams(const Tables& tables, const Tier& tier, const Text& text, u32 begin, u32 end);
  std::size_t pass_spans(const Tables& tables, const Tier& tier, const Text& text, std::size_t grams);
  void find_states(const Tables& tables, u32 tier_index, const Text& text, std::size_t spans);

  /// Places in the text.
  std::vector<u32> grams_;
  std::vector<u32> spans_;
  /// For each span, the first node of its tails.
  std::vector<u32> nodes_;
};

}  // namespace wiremill::scanning::cpu
