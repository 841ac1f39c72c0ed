#include "cluster/fitter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <set>

#include "cluster/seeding.hpp"
#include "core/device_choice.hpp"

namespace wiremill::cluster {
namespace {

double seconds_saved_by_gpu(unsigned threads, const Dataset& data, double products) {
  // Measured on an H200 host.
  constexpr double thread_products_per_second = 40e9;
  constexpr double bus_bytes_per_second = 30e9;
  const auto values = static_cast<double>(data.rows * larger(data.columns, 32U));
  return values * products / (threads * thread_products_per_second) -
         static_cast<double>(data.rows * data.row_bytes()) / smaller(threads * 6e9, bus_bytes_per_second);
}

std::unique_ptr<Backend> choose_backend(const Context& context, const Job& job, double products,
                                        Device& device, std::string& note) {
  if (job.data.device == Device::cpu) {
    DeviceChoice choice =
        choose_device(context.options().device, seconds_saved_by_gpu(context.threads(), job.data, products));
    device = choice.device;
    note = std::move(choice.note);
  }
#ifdef WIREMILL_WITH_CUDA
  if (device == Device::gpu) return make_cuda_backend(job);
#endif
  return make_cpu_backend(job);
}

std::vector<u64> spread_rows(std::size_t all) {
  std::vector<u64> rows(smaller<std::size_t>(all, 64));
  for (std::size_t index = 0; index < rows.size(); ++index) rows[index] = index * all / rows.size();
  return rows;
}

/// The rows with weight that are not on their centres, the farthest first.
std::vector<u64> farthest_rows(const Dataset& data, std::span<const double> distances, std::size_t most) {
  const auto is_farther = [&](u64 a, u64 b) {
    return std::pair(distances[a], b) > std::pair(distances[b], a);
  };
  std::vector<u64> rows;
  for (u64 row = 0; row < data.rows; ++row) {
    if (distances[row] == 0 || data.weight(row) == 0 || (rows.size() == most && !is_farther(row, rows[0])))
      continue;
    rows.push_back(row);
    std::ranges::push_heap(rows, is_farther);
    if (rows.size() <= most) continue;
    std::ranges::pop_heap(rows, is_farther);
    rows.pop_back();
  }
  std::ranges::sort(rows, is_farther);
  return rows;
}

}  // namespace

void check_options(const KMeansOptions& options, std::size_t columns) {
  if (options.clusters == 0 || options.clusters > max_clusters)
    throw UsageError(fmt::format("there can be 1 to {} clusters, not {}", max_clusters, options.clusters));
  if (options.starts == 0 || options.max_iterations == 0 || !(options.tolerance >= 0))
    throw UsageError("a fit needs at least one start and one iteration, and a tolerance of 0 or more");

  const Centres& start = options.start;
  if (!start.values.empty() &&
      (start.columns != columns || start.values.size() != options.clusters * columns))
    throw UsageError(fmt::format("the start must have {} rows of {} columns", options.clusters, columns));
}

double products_of(const KMeansOptions& options) {
  constexpr unsigned usual_iterations = 20;
  constexpr double cost_of_reading = 48;
  return (static_cast<double>(options.clusters) + cost_of_reading) * options.starts *
         smaller(options.max_iterations, usual_iterations);
}

double weighted_sum(const Job& job, std::span<const double> values) {
  constexpr std::size_t run = 16 * block_rows;
  std::vector<double> sums(divide_up(values.size(), run));
  job.resources.pool.for_each(sums.size(), [&](std::size_t index, unsigned) {
    double sum = 0;
    for (std::size_t row = index * run; row < smaller(values.size(), (index + 1) * run); ++row)
      sum += job.data.weight(row) * values[row];
    sums[index] = sum;
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

Fitter::Fitter(const Context& context, const Dataset& data, double products, const std::stop_token& stop)
    : job_{.resources = context.resources(), .data = data, .stop = stop},
      backend_(choose_backend(context, job_, products, device_, device_note_)),
      frame_(data, combined(backend_->survey(), data.columns), backend_->rows_at(spread_rows(data.rows))) {}

Assignment Fitter::measure() {
  Assignment found{.labels = per_row<i32>(job_.resources, job_.data.rows),
                   .squared_distances = per_row<double>(job_.resources, job_.data.rows),
                   .device = device_};
  backend_->measure(found.labels, found.squared_distances);
  found.inertia = weighted_sum(job_, found.squared_distances);
  return found;
}

Assignment Fitter::assign(const Centres& centres) {
  require_moderate(centres.values, "a centre");
  backend_->restart(frame_, centres);
  backend_->step(centres, nullptr);
  return measure();
}

KMeansResult Fitter::fit(const KMeansOptions& options) {
  if (!options.start.values.empty()) {
    require_moderate(options.start.values, "the start");
    return iterate(options.start, options);
  }
  const Candidates candidates = find_candidates(*this, options.clusters, options.seed);
  KMeansResult best;
  for (unsigned start = 0; start < options.starts; ++start) {
    KMeansResult result =
        iterate(choose_start(job_, candidates, options.clusters, options.seed, start), options);
    if (start == 0 || result.inertia < best.inertia) best = std::move(result);
  }
  return best;
}

KMeansResult Fitter::iterate(Centres centres, const KMeansOptions& options) {
  backend_->restart(frame_, centres);
  Sums sums(centres.size() * frame_.sums_of_cluster());
  const auto clusters_with_rows = [&] {
    std::size_t count = 0;
    for (std::size_t cluster = 0; cluster < centres.size(); ++cluster)
      count += is_empty(sums, cluster) ? 0 : 1;
    return count;
  };
  KMeansResult result;
  backend_->step(centres, &sums);
  while (!result.has_converged && result.iterations < options.max_iterations) {
    ++result.iterations;
    std::optional<Sums> mended;
    if (clusters_with_rows() < centres.size() && !mend(mended.emplace(sums), centres.size()))
      throw TooFewRows(centres.size(), clusters_with_rows());
    const double moved = move_centres(mended ? *mended : sums, centres);
    const u64 changed = backend_->step(centres, &sums);
    if (clusters_with_rows() < centres.size()) continue;
    const bool is_close = moved <= options.tolerance * frame_.mean_variance;
    result.has_converged = is_close || (changed == 0 && !mended);
    // scikit-learn also counts the step that finds nothing to change.
    if (result.has_converged && !is_close)
      result.iterations = smaller(result.iterations + 1, options.max_iterations);
  }
  static_cast<Assignment&>(result) = measure();
  frame_.require_resolution(result.inertia);
  result.centres = std::move(centres);
  return result;
}

bool Fitter::is_empty(const Sums& sums, std::size_t cluster) const {
  return frame_.total(&sums[cluster * frame_.sums_of_cluster()], job_.data.columns) <= 0;
}

/// Gives each empty cluster one of the rows that are farthest from their centres. Returns false if all rows
/// lie on theirs.
bool Fitter::mend(Sums& sums, std::size_t clusters) {
  constexpr std::size_t spare_rows = 1024;
  std::vector<std::size_t> empty;
  for (std::size_t cluster = clusters; cluster-- != 0;) {
    if (is_empty(sums, cluster)) empty.push_back(cluster);
  }
  const Assignment now = measure();
  const std::vector<u64> rows = farthest_rows(job_.data, now.squared_distances, empty.size() + spare_rows);
  const Centres values = rows_at(rows);
  std::set<std::vector<double>> given;
  for (std::size_t index = 0; index < rows.size() && !empty.empty(); ++index) {
    if (!given.emplace(values[index].begin(), values[index].end()).second) continue;
    frame_.move_row(values[index].data(), job_.data.weight(rows[index]),
                    &sums[empty.back() * frame_.sums_of_cluster()],
                    &sums[now.labels[rows[index]] * frame_.sums_of_cluster()]);
    empty.pop_back();
  }
  return !rows.empty();
}

/// Returns the sum of the squared moves. An empty cluster's centre stays.
double Fitter::move_centres(const Sums& sums, Centres& centres) const {
  const std::size_t run = divide_up(8192, centres.columns);
  std::vector<double> moves(centres.size());
  job_.resources.pool.for_each(divide_up(centres.size(), run), [&](std::size_t index, unsigned) {
    for (std::size_t cluster = index * run; cluster < smaller(centres.size(), (index + 1) * run); ++cluster) {
      const i64* const own = &sums[cluster * frame_.sums_of_cluster()];
      const long double weight = frame_.total(own, centres.columns);
      if (weight <= 0) continue;
      double move = 0;
      for (std::size_t column = 0; double& value : centres[cluster]) {
        const double before = std::exchange(value, static_cast<double>(frame_.total(own, column++) / weight));
        move += (value - before) * (value - before);
      }
      moves[cluster] = move;
    }
  });
  return std::accumulate(moves.begin(), moves.end(), 0.0);
}

}  // namespace wiremill::cluster
