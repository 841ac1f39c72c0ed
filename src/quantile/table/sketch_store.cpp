#include "quantile/table/sketch_store.hpp"

#include "quantile/cpu/bucket_counter.hpp"
#include "quantile/table/rows.hpp"

namespace wiremill::quantile {

void SketchStore::add(std::vector<Slice> slices) {
  if (slices.empty()) return;
  groups_.number(slices);
  columns_ = slices[0].columns.size();
  options_.resources.pool.for_each(shards, [&](std::size_t shard, unsigned) {
    histograms_[shard].resize(groups_.size(shard) * columns_, {.scale = scale_});
  });

  GroupVisitor visitor{.large_count = large_count_, .memory_bytes = std::size_t{1} << 30};
  for (const SliceColumn& column : slices[0].columns)
    visitor.types.push_back(real_type(column.values.values.type));
  visitor.on_gathered = [&](u32 shard, std::size_t column) {
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the std::function owns its functor.
    return visit_real(visitor.types[column], [&]<class Real>(Real) -> GroupVisitor::Gathered {
      return [this, shard, column, counter = cpu::BucketCounter<Real>(scale_)](u32 number, void* values,
                                                                               std::size_t count) mutable {
        counter.add({static_cast<const Real*>(values), count});
        counter.move_to(histograms_[shard][number * columns_ + column]);
      };
    });
  };
  visitor.on_large = [&](GroupId id, std::size_t column, const Series& series) {
    merge(histograms_[id.shard][id.number * columns_ + column], count_series(backend_, series, scale_));
  };
  visit_groups(options_, groups_, slices, visitor);
}

std::vector<Summary> SketchStore::take(std::optional<i64> end_pane) {
  constexpr std::size_t run = 4096;
  ThreadPool& pool = options_.resources.pool;
  const auto is_taken = [&](KeyWords key) { return !end_pane || pane_of_key(key) < *end_pane; };
  const std::vector<GroupId> ids = groups_.in_order(is_taken);
  std::vector<Summary> summaries(ids.size());
  if (ids.empty()) return summaries;
  pool.for_each(divide_up(ids.size(), run), [&](std::size_t index, unsigned) {
    for (std::size_t at = index * run; at < smaller(ids.size(), (index + 1) * run); ++at) {
      const GroupId id = ids[at];
      summaries[at].key.assign(groups_.key(id).begin(), groups_.key(id).end());
      summaries[at].columns.reserve(columns_);
      for (Histogram& histogram : std::span(histograms_[id.shard]).subspan(id.number * columns_, columns_)) {
        histogram.counts = with_nulls(histogram.counts, groups_.rows(id));
        summaries[at].columns.push_back(std::move(histogram));
      }
    }
  });

  pool.for_each(shards, [&](std::size_t shard, unsigned) {
    const Groups::Shard old = std::exchange(groups_.shard(shard), {});
    std::vector<Histogram> old_histograms = std::exchange(histograms_[shard], {});
    for (u32 number = 0; number < old.keys.size(); ++number) {
      if (is_taken(old.keys.key(number))) continue;
      groups_.shard(shard).keys.intern(old.keys.key(number), old.keys.hash(number));
      groups_.shard(shard).rows.push_back(old.rows[number]);
      std::ranges::move(std::span(old_histograms).subspan(number * columns_, columns_),
                        std::back_inserter(histograms_[shard]));
    }
  });
  return summaries;
}

}  // namespace wiremill::quantile
