#pragma once

#include <vector>

#include "scan/pipeline.hpp"
#include "signature/batcher.hpp"

namespace wiremill::signature {

/// Sorts the hits of a batch out to its subjects. A flood of one atom is cut off, and marked.
class HitLists {
 public:
  HitLists(const Filter& filter, ThreadPool& pool, u32 listed_hits);

  void add(const Batch& batch, const scanning::Found& found);

  /// Sorted by atom, and valid until clear(). Safe on any thread.
  [[nodiscard]] std::vector<AtomHits> of(std::size_t subject) const;

  /// Before the next batch.
  void clear();

 private:
  /// One thread's share of the matcher's patterns.
  struct alignas(cache_line_bytes) Lane {
    /// Of one pattern in one subject.
    struct Chain {
      u32 subject;
      u32 pattern;
      u32 last = 0;
      u32 size = 0;
      bool floods = false;
    };

    void add(const scanning::Item& item, u32& latest, u32 pattern, u64 at, u32 listed_hits,
             std::size_t most_links);

    /// In the order of their subjects.
    std::vector<Chain> chains;
    std::vector<Link> links;
    /// By pattern. It may be left from another subject or batch.
    std::vector<u32> latest_chains;
  };

  const Filter& filter_;
  ThreadPool& pool_;
  u32 listed_hits_;
  std::vector<Lane> lanes_;
};

}  // namespace wiremill::signature
