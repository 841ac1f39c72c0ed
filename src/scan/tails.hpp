// Building the trees that tell apart the patterns whose spans start alike.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "scan/tables.hpp"

namespace wiremill::scanning {

struct Tail {
  /// The automaton's state: see key_from_root.
  u64 state;
  /// The pattern's leaf, without its `next`.
  Node leaf;
  /// See tangles.hpp.
  bool is_tangled = false;

  bool operator<(const Tail& other) const {
    return std::pair(state, leaf.pattern) < std::pair(other.state, other.leaf.pattern);
  }
};

struct Forest {
  std::vector<Node> nodes;
  /// Keys, and the nodes that they lead to.
  std::vector<std::pair<u64, u32>> edges;
};

/// Takes sorted tails, reorders them, and marks as tangled the long ones that a walk would be slow to reach.
Forest grow_forest(std::span<Tail> tails, const u8* pattern_bytes);

}  // namespace wiremill::scanning
