#include "quantile/table/slice.hpp"

#include <bit>
#include <numeric>
#include <utility>

#include "core/nulls.hpp"

namespace wiremill::quantile {
namespace {

constexpr u32 left_out = ~u32{0};

u32 shard_of(u64 hash) { return static_cast<u32>(hash >> (64 - std::countr_zero(shards))); }

template <class T>
T* own_values(SliceColumn& column, Type type, std::size_t count) {
  const std::shared_ptr<T[]> storage(new T[count]);  // NOLINT(modernize-avoid-c-arrays)
  column.storage = storage;
  column.values = {.values = {.column = {.values = storage.get()}, .type = type, .count = count}};
  return storage.get();
}

/// `cursors` says where the next value of each place goes.
template <class T>
void scatter(Piece piece, std::span<const u32> places, std::span<u32> cursors, T* out) {
  constexpr std::size_t block_rows = 1024;
  const Column column = piece.values.column;
  piece.values.column.validity = nullptr;
  std::array<T, block_rows> room;
  for (std::size_t row = 0; row < places.size();) {
    for (const T value : piece.slice(row, smaller(block_rows, places.size() - row)).load(room.data())) {
      if (column.has_value(row) && places[row] < cursors.size()) out[cursors[places[row]]++] = value;
      ++row;
    }
  }
}

}  // namespace

Slice Slicer::start(const Table& table, std::span<const std::size_t> key_columns, std::size_t first,
                    std::size_t rows, std::span<const i64> panes) {
  Slice slice;
  distinct_.clear();
  std::vector<u32> rows_of_groups;
  const auto count = [&](KeyWords key, u32 added) {
    const u32 group = distinct_.intern(key, KeyTable::hash_of(key, seed_));
    if (group == rows_of_groups.size()) rows_of_groups.push_back(0);
    rows_of_groups[group] += added;
    return group;
  };
  const bool is_one_pane =
      std::ranges::all_of(panes, [&](i64 pane) { return pane == panes[0] && pane != no_pane; });
  if (key_columns.empty() && is_one_pane) {
    keys_.make(table, {}, first, 1, panes.first(panes.empty() ? 0 : 1));
    count(keys_[0], rows);
    places_.clear();
  } else {
    keys_.make(table, key_columns, first, rows, panes);
    places_.resize(rows);
    for (std::size_t row = 0; row < rows; ++row)
      places_[row] = panes.empty() || panes[row] != no_pane ? count(keys_[row], 1) : left_out;
  }
  order_by_shard(slice, rows_of_groups);
  return slice;
}

void Slicer::order_by_shard(Slice& slice, std::span<const u32> rows_of_groups) {
  const u32 count = distinct_.size();
  ShardStarts word_cursors{};
  for (u32 group = 0; group < count; ++group) {
    const u32 shard = shard_of(distinct_.hash(group));
    ++slice.group_starts[shard + 1];
    word_cursors[shard + 1] += distinct_.key(group).size();
  }
  for (ShardStarts* starts : {&slice.group_starts, &word_cursors})
    std::partial_sum(starts->begin(), starts->end(), starts->begin());
  ShardStarts cursors = slice.group_starts;
  std::vector<u32> place_of_group(count + 1, count);
  slice.groups.resize(count);
  slice.key_words.resize(word_cursors.back());
  for (u32 group = 0; group < count; ++group) {
    const u32 shard = shard_of(distinct_.hash(group));
    const KeyWords key = distinct_.key(group);
    place_of_group[group] = cursors[shard]++;
    slice.groups[place_of_group[group]] = {.hash = distinct_.hash(group),
                                           .key_start = word_cursors[shard],
                                           .key_size = static_cast<u32>(key.size()),
                                           .rows = rows_of_groups[group],
                                           .number = 0};
    for (const u64 word : key) slice.key_words[word_cursors[shard]++] = word;
  }
  for (u32& place : places_) place = place_of_group[smaller(place, count)];
}

void Slicer::add_column(Slice& slice, const SliceValues& values) {
  const Values& given = values.piece.values;
  const std::size_t nulls = count_nulls(given.column, given.count);
  std::vector<u32> counts(slice.groups.size() + 1);
  std::ranges::transform(slice.groups, counts.begin(), &SliceGroup::rows);
  if (places_.empty()) counts[0] -= nulls;
  for (std::size_t row = 0; nulls != 0 && row < places_.size(); ++row)
    counts[places_[row]] -= given.column.has_value(row) ? 0 : 1;
  counts.pop_back();

  SliceColumn& column = slice.columns.emplace_back();
  column.segments.reserve(counts.size());
  u32 total = 0;
  for (u32 shard = 0; shard < shards; ++shard) {
    for (u32 place = slice.group_starts[shard]; place < slice.group_starts[shard + 1]; ++place) {
      if (counts[place] != 0) column.segments.push_back({.group = place, .count = counts[place]});
      total += std::exchange(counts[place], total);
    }
    column.value_starts[shard + 1] = total;
    column.segment_starts[shard + 1] = column.segments.size();
  }

  if (places_.empty() && nulls == 0 && values.storage) {
    column.values = values.piece;
    column.values.values.column.validity = nullptr;
    column.storage = values.storage;
    return;
  }
  const Type type = working_type(given.type);
  visit_working(type, [&]<class T>(T) {
    T* const out = own_values<T>(column, type, total);
    if (places_.empty()) {
      values.piece.copy_to(out);
    } else {
      scatter(values.piece, places_, counts, out);
    }
  });
}

}  // namespace wiremill::quantile
