#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "core/thread_pool.hpp"

namespace wiremill {

/// Sorts the items of many lists, which are reordered on the way, into `out`.
template <class T>
void parallel_sort(ThreadPool& pool, const std::vector<std::span<T>>& lists, std::vector<T>& out) {
  constexpr std::size_t items_per_bucket = 8192;
  constexpr std::size_t samples_per_bucket = 16;
  std::size_t total = 0;
  for (const auto list : lists) total += list.size();
  out.clear();
  if (total <= items_per_bucket) {
    for (const auto list : lists) out.insert(out.end(), list.begin(), list.end());
    std::sort(out.begin(), out.end());
    return;
  }

  std::vector<T> samples;
  const std::size_t stride = items_per_bucket / samples_per_bucket;
  std::size_t at = 0;
  for (const auto list : lists) {
    for (; at < list.size(); at += stride) samples.push_back(list[at]);
    at -= list.size();
  }
  std::sort(samples.begin(), samples.end());
  const std::size_t buckets = samples.size() / samples_per_bucket;

  // cuts[list][bucket] is where that bucket starts in the sorted list.
  std::vector<std::vector<std::size_t>> cuts(lists.size(), std::vector<std::size_t>(buckets + 1));
  pool.for_each(lists.size(), [&](std::size_t index, unsigned) {
    const auto list = lists[index];
    if (!std::is_sorted(list.begin(), list.end())) std::sort(list.begin(), list.end());
    for (std::size_t bucket = 1; bucket < buckets; ++bucket) {
      const T& splitter = samples[bucket * samples_per_bucket];
      cuts[index][bucket] = std::lower_bound(list.begin(), list.end(), splitter) - list.begin();
    }
    cuts[index][buckets] = list.size();
  });

  out.resize(total);
  pool.for_each(buckets, [&](std::size_t bucket, unsigned) {
    T* begin = out.data();
    for (const auto& cut : cuts) begin += cut[bucket];
    T* end = begin;
    for (std::size_t index = 0; index < lists.size(); ++index) {
      const T* items = lists[index].data();
      end = std::copy(items + cuts[index][bucket], items + cuts[index][bucket + 1], end);
    }
    std::sort(begin, end);
  });
}

}  // namespace wiremill
