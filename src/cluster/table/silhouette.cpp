#include "cluster/table/silhouette.hpp"

#include <map>

#include "cluster/seeding.hpp"
#include "core/vectors.hpp"

namespace wiremill::cluster {

Silhouette::Silhouette(const Fitter& fitter, u64 seed) {
  constexpr std::size_t most_rows = 2000;
  const std::size_t all = fitter.job().data.rows;
  const std::size_t size = smaller(all, most_rows);
  for (std::size_t index = 0; index < size; ++index) {
    const std::size_t first = index * all / size;
    const std::size_t stretch = (index + 1) * all / size - first;
    rows_.push_back(first + static_cast<u64>(uniform(seed, 0, index) * static_cast<double>(stretch)));
  }
  const Centres points = fitter.rows_at(rows_);
  distances_.resize(size * size);
  fitter.job().resources.pool.for_each(size, [&](std::size_t from, unsigned) {
    with_widest_vectors([&] {
      for (std::size_t to = 0; to < from; ++to) {
        const double distance =
            std::sqrt(squared_distance(points[from].data(), points[to].data(), points.columns));
        distances_[from * size + to] = distances_[to * size + from] = static_cast<float>(distance);
      }
    });
  });
}

std::optional<double> Silhouette::of(std::span<const i32> labels) const {
  std::map<i32, std::size_t> numbers;
  std::vector<std::size_t> clusters;
  std::vector<double> sizes;
  for (const u64 row : rows_) {
    clusters.push_back(numbers.try_emplace(labels[row], numbers.size()).first->second);
    sizes.resize(numbers.size());
    ++sizes[clusters.back()];
  }
  if (sizes.size() < 2) return std::nullopt;
  double sum = 0;
  for (std::size_t from = 0; from < rows_.size(); ++from) {
    const std::size_t own = clusters[from];
    if (sizes[own] == 1) continue;
    std::vector<double> totals(sizes.size());
    for (std::size_t to = 0; to < rows_.size(); ++to)
      totals[clusters[to]] += distances_[from * rows_.size() + to];
    const double within = totals[own] / (sizes[own] - 1);
    double between = std::numeric_limits<double>::infinity();
    for (std::size_t other = 0; other < sizes.size(); ++other) {
      if (other != own) between = smaller(between, totals[other] / sizes[other]);
    }
    if (within != between) sum += (between - within) / larger(within, between);
  }
  return sum / static_cast<double>(rows_.size());
}

}  // namespace wiremill::cluster
