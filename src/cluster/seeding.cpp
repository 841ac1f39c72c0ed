#include "cluster/seeding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/vectors.hpp"

namespace wiremill::cluster {
namespace {

constexpr std::size_t run_rows = 16 * block_rows;
constexpr unsigned least_rounds = 4;

/// Equal points become one, and those without weight are dropped.
Candidates canonical(const Centres& points, std::span<const double> weights) {
  std::vector<std::size_t> order(points.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::size_t index) { return weights[index] == 0; });
  std::ranges::stable_sort(order, [&](std::size_t a, std::size_t b) {
    return std::ranges::lexicographical_compare(points[a], points[b]);
  });
  Candidates found{.points = Centres(0, points.columns)};
  for (const std::size_t index : order) {
    if (found.weights.empty() || !std::ranges::equal(points[index], found.points[found.weights.size() - 1])) {
      found.points.values.insert(found.points.values.end(), points[index].begin(), points[index].end());
      found.weights.push_back(0);
    }
    found.weights.back() += weights[index];
  }
  return found;
}

/// Each row's nearest candidate so far.
class Rounds {
 public:
  Rounds(Fitter& fitter, u64 seed)
      : fitter_(fitter), job_(fitter.job()), seed_(seed), points_(0, job_.data.columns) {}

  [[nodiscard]] std::size_t size() const { return points_.size(); }
  [[nodiscard]] bool covers_all_rows() const { return size() != 0 && nearest_.inertia == 0; }

  /// Draws about `count` rows, each as likely as it is far from the candidates.
  void add(std::size_t count) {
    const Dataset& data = job_.data;
    const bool is_first = size() == 0;
    const double total = is_first ? fitter_.total_weight() : nearest_.inertia;
    ++round_;
    std::vector<std::vector<u64>> drawn(divide_up(data.rows, run_rows));
    for_each_row([&](u64 row) {
      const double share = data.weight(row) * (is_first ? 1 : nearest_.squared_distances[row]);
      if (uniform(seed_, round_, row) * total < share * static_cast<double>(count))
        drawn[row / run_rows].push_back(row);
    });
    std::vector<u64> rows;
    for (const std::vector<u64>& some : drawn) rows.insert(rows.end(), some.begin(), some.end());
    if (!rows.empty()) adopt(canonical(fitter_.rows_at(rows), std::vector(rows.size(), 1.0)).points);
  }

  [[nodiscard]] Candidates weighted() const {
    std::vector<double> weights(size());
    for (std::size_t row = 0; row < job_.data.rows; ++row)
      weights[nearest_.labels[row]] += job_.data.weight(row);
    return canonical(points_, weights);
  }

 private:
  template <class Visit>
  void for_each_row(const Visit& visit) const {
    job_.resources.pool.for_each(divide_up(job_.data.rows, run_rows), [&](std::size_t run, unsigned) {
      const std::size_t end = smaller(job_.data.rows, (run + 1) * run_rows);
      for (std::size_t row = run * run_rows; row < end; ++row) visit(row);
    });
  }

  void adopt(const Centres& fresh) {
    const Assignment found = fitter_.assign(fresh);
    const auto before = static_cast<i32>(size());
    points_.values.insert(points_.values.end(), fresh.values.begin(), fresh.values.end());
    if (before == 0) {
      nearest_ = found;
      return;
    }
    for_each_row([&](u64 row) {
      const i32 is_nearer = found.squared_distances[row] < nearest_.squared_distances[row] ? 1 : 0;
      nearest_.labels[row] += is_nearer * (before + found.labels[row] - nearest_.labels[row]);
      nearest_.squared_distances[row] =
          smaller(nearest_.squared_distances[row], found.squared_distances[row]);
    });
    nearest_.inertia = weighted_sum(job_, nearest_.squared_distances);
  }

  Fitter& fitter_;
  const Job& job_;
  u64 seed_;
  u64 round_ = 0;
  Centres points_;
  Assignment nearest_;
};

/// Draws an index as likely as its share, from the shares' running sums.
std::size_t draw(std::span<const double> running, double chance) {
  const auto found = std::ranges::upper_bound(running, chance * running.back());
  return (found != running.end() ? found : std::ranges::lower_bound(running, running.back())) -
         running.begin();
}

}  // namespace

TooFewRows::TooFewRows(std::size_t clusters, std::size_t distinct)
    : UsageError(
          fmt::format("{} clusters need as many distinct rows, and the data has {}", clusters, distinct)),
      distinct(distinct) {}

Candidates find_candidates(Fitter& fitter, std::size_t clusters, u64 seed) {
  const Dataset& data = fitter.job().data;
  Candidates found;
  if (data.rows <= block_rows + 4 * clusters) {
    std::vector<u64> rows(data.rows);
    std::iota(rows.begin(), rows.end(), 0);
    std::vector<double> weights(data.rows, 1);
    std::ranges::copy(data.weights, weights.begin());
    found = canonical(fitter.rows_at(rows), weights);
  } else {
    Rounds rounds(fitter, seed);
    for (unsigned round = 0;
         !rounds.covers_all_rows() && (round < least_rounds || rounds.size() < 2 * clusters); ++round)
      rounds.add(clusters + 48);
    found = rounds.weighted();
  }
  if (found.points.size() < clusters) throw TooFewRows(clusters, found.points.size());
  return found;
}

Centres choose_start(const Job& job, const Candidates& candidates, std::size_t clusters, u64 seed,
                     unsigned start) {
  const Centres& points = candidates.points;
  const std::size_t count = points.size();
  const std::size_t most_trials = 2 + std::bit_width(clusters) * 2 / 3;
  const std::size_t run = divide_up(16 << 10, points.columns);
  const u64 stream = ~u64{start};

  Centres chosen(clusters, points.columns);
  std::vector<double> nearest(count, std::numeric_limits<double>::infinity());
  std::vector<double> running(count);
  // For each trial, what `nearest` would become, and its weighted sum in each run.
  std::vector<double> tried(most_trials * count);
  std::vector<double> potentials(most_trials * divide_up(count, run));
  for (std::size_t cluster = 0; cluster < clusters; ++cluster) {
    if (job.stop.stop_requested()) throw Cancelled();
    double sum = 0;
    for (std::size_t index = 0; index < count; ++index)
      running[index] = sum += candidates.weights[index] * (cluster == 0 ? 1 : nearest[index]);
    if (sum == 0) throw TooFewRows(clusters, cluster);
    std::vector<std::size_t> trials(cluster == 0 ? 1 : most_trials);
    for (std::size_t trial = 0; trial < trials.size(); ++trial)
      trials[trial] = draw(running, uniform(seed, stream, cluster * most_trials + trial));

    job.resources.pool.for_each(divide_up(count, run), [&](std::size_t part, unsigned) {
      with_widest_vectors([&] {
        for (std::size_t trial = 0; trial < trials.size(); ++trial) {
          double potential = 0;
          for (std::size_t index = part * run; index < smaller(count, (part + 1) * run); ++index) {
            const double distance =
                squared_distance(points[index].data(), points[trials[trial]].data(), points.columns);
            potential += candidates.weights[index] *
                         (tried[trial * count + index] = smaller(nearest[index], distance));
          }
          potentials[part * most_trials + trial] = potential;
        }
      });
    });
    for (std::size_t at = most_trials; at < potentials.size(); ++at)
      potentials[at % most_trials] += potentials[at];
    const std::size_t best =
        std::min_element(potentials.data(), potentials.data() + trials.size()) - potentials.data();
    std::copy_n(&tried[best * count], count, nearest.begin());
    std::ranges::copy(points[trials[best]], chosen[cluster].begin());
  }
  return chosen;
}

}  // namespace wiremill::cluster
