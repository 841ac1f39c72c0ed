#pragma once

#include <vector>

#include "scan/pipeline.hpp"
#include "signature/batcher.hpp"

namespace wiremill::signature {

/// Sorts the hits of a batch out to its subjects. A flood of one atom is cut off, and marked.
class HitLists {
 public:
  HitLists(const Filter& filter, Resources& resources, u32 listed_hits);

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
      u64 flood = AtomHits::no_flood;
    };

    /// In the order of their subjects.
    std::vector<Chain> chains;
    /// From the pool, because fresh pages would cost more than the chaining.
    Block link_memory;
    std::span<Link> links;
    u32 links_used = 0;
    /// By pattern. It may be left from another subject or batch.
    std::vector<u32> latest_chains;
  };

  void add(Lane& lane, const scanning::Item& item, const scanning::Located& hit) const;
  /// Says whether there may be more links.
  bool grow(Lane& lane) const;

  const Filter& filter_;
  Resources& resources_;
  u32 listed_hits_;
  std::vector<Lane> lanes_;
  int lane_bits_;
};

}  // namespace wiremill::signature
