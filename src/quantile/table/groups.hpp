// The groups of a whole input, and visiting the values that slices hold for each.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "quantile/backend.hpp"
#include "quantile/table/slice.hpp"

namespace wiremill::quantile {

struct GroupId {
  u32 shard;
  u32 number;
};

class Groups {
 public:
  struct Shard {
    KeyTable keys;
    std::vector<u64> rows;
  };

  explicit Groups(ThreadPool& pool) : pool_(pool) {}

  /// Gives the slices' segments the numbers of their groups, which are added where they are new.
  void number(std::span<Slice> slices);

  /// Those that `is_wanted`, if given, says yes to, in the order of their keys.
  [[nodiscard]] std::vector<GroupId> in_order(const std::function<bool(KeyWords)>& is_wanted = {}) const;

  [[nodiscard]] KeyWords key(GroupId id) const { return shards_[id.shard].keys.key(id.number); }
  [[nodiscard]] u64 rows(GroupId id) const { return shards_[id.shard].rows[id.number]; }
  [[nodiscard]] Shard& shard(u32 index) { return shards_[index]; }
  [[nodiscard]] u32 size(u32 shard) const { return shards_[shard].keys.size(); }

 private:
  ThreadPool& pool_;
  std::array<Shard, shards> shards_;
};

struct GroupVisitor {
  /// The working type of each column.
  std::vector<Type> types;
  /// A group with this many values is not gathered.
  u64 large_count;
  /// For what the threads gather, together.
  std::size_t memory_bytes;

  /// On many threads at once: a function for the groups of one shard and column. It may reorder their values,
  /// which have the column's type.
  using Gathered = std::function<void(u32 number, void* values, std::size_t count)>;
  std::function<Gathered(u32 shard, std::size_t column)> on_gathered;
  /// On the calling thread.
  std::function<void(GroupId, std::size_t column, const Series&)> on_large;
};

/// Visits each column of each group that has values in the slices.
void visit_groups(const BackendOptions& options, const Groups& groups, std::span<const Slice> slices,
                  const GroupVisitor& visitor);

}  // namespace wiremill::quantile
