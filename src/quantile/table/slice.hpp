// Some rows of the input, rearranged so that the values of each group lie together.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "quantile/series.hpp"
#include "quantile/table/keys.hpp"

namespace wiremill::quantile {

/// Groups are divided by their hash, so that threads need no lock.
inline constexpr u32 shards = 64;
inline constexpr std::size_t slice_rows = std::size_t{64} << 10;

using ShardStarts = std::array<u32, shards + 1>;

/// Values that belong to one group.
struct Segment {
  /// Its number in the slice, and after Groups::number, in its shard.
  u32 group;
  u32 count;
};

struct SliceColumn {
  /// Without nulls, by shard and then by segment.
  Piece values;
  std::shared_ptr<const void> storage;
  ShardStarts value_starts{};
  /// Empty if they are in the file that the values are in.
  std::vector<Segment> segments;
  u64 segments_offset = 0;
  ShardStarts segment_starts{};
};

struct SliceGroup {
  u64 hash;
  /// Where its key lies in Slice::key_words.
  u32 key_start;
  u32 key_size;
  u32 rows;
  /// In its shard, once Groups::number has run.
  u32 number;
};

struct Slice {
  /// Both by shard.
  std::vector<SliceGroup> groups;
  std::vector<u64> key_words;
  ShardStarts group_starts{};
  std::vector<SliceColumn> columns;
};

/// A column's values in a slice's rows. With `storage`, they may be kept without a copy.
struct SliceValues {
  Piece piece;
  std::shared_ptr<const void> storage;
};

/// Stands for the pane of a row that is left out.
inline constexpr i64 no_pane = std::numeric_limits<i64>::min();

/// One thread's means of making slices.
class Slicer {
 public:
  explicit Slicer(u64 seed) : seed_(seed) {}

  /// Finds the groups of some rows, which add_column then arranges. `panes` may be empty.
  Slice start(const Table& table, std::span<const std::size_t> key_columns, std::size_t first,
              std::size_t rows, std::span<const i64> panes);

  void add_column(Slice& slice, const SliceValues& values);

 private:
  void order_by_shard(Slice& slice, std::span<const u32> rows_of_groups);

  u64 seed_;
  RowKeys keys_;
  KeyTable distinct_;
  /// For each row, its group's place in Slice::groups, or one more than the last if it is left out. Empty if
  /// all rows are of one group.
  std::vector<u32> places_;
};

}  // namespace wiremill::quantile
