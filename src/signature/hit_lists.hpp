#pragma once

#include <vector>

#include "scan/pipeline.hpp"
#include "signature/batcher.hpp"

namespace wiremill::signature {

/// Sorts the hits of one batch after another out to its subjects. A flood of one atom is cut off, and marked.
class HitLists {
 public:
  HitLists(const scanning::Automaton* automaton, u32 listed_hits)
      : automaton_(automaton),
        listed_hits_(listed_hits),
        tallies_(automaton != nullptr ? automaton->patterns().size() : 0) {}

  /// Returns how many lie within a subject.
  u64 add(const Batch& batch, const scanning::Found& found);

  /// By subject, each in the order of the file.
  std::vector<std::vector<AtomHit>> take(const Batch& batch);

 private:
  struct Tally {
    /// `count` is of the subject that has this stamp.
    u64 stamp = 0;
    u32 count = 0;
    bool has_flooded = false;
  };

  const scanning::Automaton* automaton_;
  u32 listed_hits_;
  std::vector<Tally> tallies_;
  std::vector<std::vector<AtomHit>> lists_;
  u64 first_stamp_ = 1;
  u64 held_ = 0;
};

}  // namespace wiremill::signature
