#include "quantile/table/groups.hpp"

#include <compare>
#include <map>

#include "core/parallel_sort.hpp"

namespace wiremill::quantile {
namespace {

struct SortedGroup {
  /// The key's first words, which settle most comparisons without a look into the tables.
  std::array<u64, 3> head{};
  KeyWords key;
  GroupId id{};

  bool operator<(const SortedGroup& other) const {
    if (const auto order = head <=> other.head; order != 0) return order < 0;
    return std::ranges::lexicographical_compare(key, other.key);
  }
};

/// One column of one shard, over all slices.
class Gatherer {
 public:
  Gatherer(std::span<const Slice> slices, u32 shard, std::size_t column, u32 groups)
      : slices_(slices), shard_(shard), column_(column), totals_(groups) {
    for (const Slice& slice : slices) {
      for (const Segment& segment : segments_of(slice)) totals_[segment.group] += segment.count;
    }
  }

  /// Also takes them out of what gather() visits.
  std::map<u32, std::vector<Piece>> take_large(u64 large_count) {
    std::map<u32, std::vector<Piece>> large;
    if (std::ranges::max(totals_) < large_count) return large;
    for (const Slice& slice : slices_) {
      const SliceColumn& column = slice.columns[column_];
      for (u32 at = column.value_starts[shard_]; const auto& [group, count] : segments_of(slice)) {
        if (totals_[group] >= large_count) large[group].push_back(column.values.slice(at, count));
        at += count;
      }
    }
    for (const auto& [group, pieces] : large) totals_[group] = 0;
    return large;
  }

  /// In as many passes as `room` values at a time need.
  template <class T>
  void gather(u64 room, const GroupVisitor::Gathered& visit) {
    for (u32 first = 0, end = 0; first < totals_.size(); first = end) {
      std::vector<u64> cursors;
      u64 size = 0;
      for (; end < totals_.size() && (size == 0 || size + totals_[end] <= room); ++end)
        cursors.push_back(std::exchange(size, size + totals_[end]));
      if (size == 0) return;
      const auto values = std::make_unique_for_overwrite<T[]>(size);  // NOLINT(modernize-avoid-c-arrays)
      for (const Slice& slice : slices_) distribute(slice, first, cursors, values.get());
      for (u32 group = first; group < end; ++group) {
        if (totals_[group] != 0)
          visit(group, &values[cursors[group - first] - totals_[group]], totals_[group]);
      }
    }
  }

 private:
  /// Valid until the next call.
  std::span<const Segment> segments_of(const Slice& slice) {
    const SliceColumn& column = slice.columns[column_];
    const u32 first = column.segment_starts[shard_];
    const u32 count = column.segment_starts[shard_ + 1] - first;
    if (column.values.file == nullptr) return std::span(column.segments).subspan(first, count);
    loaded_.resize(count);
    column.values.file->read(column.segments_offset + first * sizeof(Segment),
                             std::as_writable_bytes(std::span(loaded_)));
    return loaded_;
  }

  template <class T>
  void distribute(const Slice& slice, u32 first_group, std::span<u64> cursors, T* out) {
    const auto is_wanted = [&](const Segment& segment) {
      return segment.group - first_group < cursors.size() && totals_[segment.group] != 0;
    };
    const std::span<const Segment> segments = segments_of(slice);
    if (std::ranges::none_of(segments, is_wanted)) return;
    const SliceColumn& column = slice.columns[column_];
    const u32 first = column.value_starts[shard_];
    thread_local const auto room = std::make_unique_for_overwrite<std::array<T, slice_rows>>();
    const T* from =
        column.values.slice(first, column.value_starts[shard_ + 1] - first).load(room->data()).data();
    for (const Segment& segment : segments) {
      if (is_wanted(segment)) {
        u64& cursor = cursors[segment.group - first_group];
        if (segment.count == 1) {
          out[cursor] = *from;
        } else {
          std::copy_n(from, segment.count, out + cursor);
        }
        cursor += segment.count;
      }
      from += segment.count;
    }
  }

  std::span<const Slice> slices_;
  u32 shard_;
  std::size_t column_;
  std::vector<u64> totals_;
  std::vector<Segment> loaded_;
};

}  // namespace

void Groups::number(std::span<Slice> slices) {
  pool_.for_each(shards, [&](std::size_t index, unsigned) {
    constexpr u32 ahead = 8;
    Shard& shard = shards_[index];
    for (Slice& slice : slices) {
      const u32 end = slice.group_starts[index + 1];
      for (u32 place = slice.group_starts[index]; place < end; ++place) {
        if (place + 2 * ahead < end) shard.keys.prefetch_slot(slice.groups[place + 2 * ahead].hash);
        if (place + ahead < end) shard.keys.prefetch_key(slice.groups[place + ahead].hash);
        SliceGroup& group = slice.groups[place];
        group.number =
            shard.keys.intern(KeyWords(slice.key_words).subspan(group.key_start, group.key_size), group.hash);
        if (group.number == shard.rows.size()) shard.rows.push_back(0);
        shard.rows[group.number] += group.rows;
      }
    }
  });
  pool_.for_each(slices.size(), [&](std::size_t index, unsigned) {
    Slice& slice = slices[index];
    for (SliceColumn& column : slice.columns) {
      for (Segment& segment : column.segments) segment.group = slice.groups[segment.group].number;
    }
    slice = {.columns = std::move(slice.columns)};
  });
}

std::vector<GroupId> Groups::in_order(const std::function<bool(KeyWords)>& is_wanted) const {
  std::vector<std::vector<SortedGroup>> lists(shards);
  pool_.for_each(shards, [&](std::size_t shard, unsigned) {
    for (GroupId id{.shard = static_cast<u32>(shard), .number = 0}; id.number < size(id.shard); ++id.number) {
      SortedGroup group{.key = key(id), .id = id};
      if (is_wanted && !is_wanted(group.key)) continue;
      std::copy_n(group.key.begin(), smaller(group.key.size(), group.head.size()), group.head.begin());
      lists[shard].push_back(group);
    }
  });
  std::vector<SortedGroup> sorted;
  parallel_sort(pool_, std::vector<std::span<SortedGroup>>(lists.begin(), lists.end()), sorted);
  std::vector<GroupId> ids(sorted.size());
  std::ranges::transform(sorted, ids.begin(), &SortedGroup::id);
  return ids;
}

void visit_groups(const BackendOptions& options, const Groups& groups, std::span<const Slice> slices,
                  const GroupVisitor& visitor) {
  ThreadPool& pool = options.resources.pool;
  const std::size_t columns = visitor.types.size();
  std::vector<std::map<u32, std::vector<Piece>>> large(shards * columns);
  pool.for_each(large.size(), [&](std::size_t task, unsigned) {
    if (options.stop.stop_requested()) throw Cancelled();
    const auto shard = static_cast<u32>(task / columns);
    const std::size_t column = task % columns;
    if (groups.size(shard) == 0) return;
    Gatherer gatherer(slices, shard, column, groups.size(shard));
    large[task] = gatherer.take_large(visitor.large_count);
    visit_working(visitor.types[column], [&]<class T>(T) {
      gatherer.gather<T>(larger(slice_rows, visitor.memory_bytes / pool.threads() / sizeof(T)),
                         visitor.on_gathered(shard, column));
    });
  });
  for (std::size_t task = 0; task < large.size(); ++task) {
    for (const auto& [number, pieces] : large[task]) {
      visitor.on_large({.shard = static_cast<u32>(task / columns), .number = number}, task % columns,
                       Series(pieces, visitor.types[task % columns]));
    }
  }
}

}  // namespace wiremill::quantile
