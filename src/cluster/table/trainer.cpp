#include "cluster/table/trainer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "cluster/seeding.hpp"
#include "cluster/table/silhouette.hpp"

namespace wiremill::cluster {
namespace {

[[noreturn]] void refuse_no_features() {
  throw UsageError("no column holds numbers that measure something: name some with the option columns");
}

Centres largest_first(const KMeansResult& result) {
  std::vector<u64> sizes(result.centres.size());
  for (const i32 label : result.labels) ++sizes[label];
  std::vector<std::size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t cluster) { return sizes[cluster]; });
  Centres sorted(order.size(), result.centres.columns);
  for (std::size_t place = 0; place < order.size(); ++place)
    std::ranges::copy(result.centres[order[place]], sorted[place].begin());
  return sorted;
}

}  // namespace

Trainer::Trainer(const Context& context, const ClusterOptions& options, const Table& first,
                 std::size_t memory_bytes, std::stop_token stop)
    : context_(context), options_(options), memory_bytes_(memory_bytes), stop_(std::move(stop)) {
  std::vector<std::size_t> places = options.columns.empty() ? usual_features(first, doubtful_)
                                                            : find_features(first.schema(), options.columns);
  if (!options.weights.empty()) {
    const std::vector<std::size_t> place = find_features(first.schema(), {options.weights});
    weight_column_.emplace(first, place, false, options.decimal);
    if (options.columns.empty()) std::erase(places, place[0]);
  }
  if (places.empty()) refuse_no_features();
  if (places.size() > max_features)
    throw UsageError(fmt::format("there can be at most {} features, not {}", max_features, places.size()));
  for (const std::size_t place : places) names_.push_back(first.schema()[place].name);
  values_.columns = places.size();
  features_ =
      std::make_unique<FeatureReader>(first, std::move(places), options.scale == Scale::log, options.decimal);
  if (options.columns.empty()) features_->doubt_empty_columns(first);
}

/// Moves a finished block to the file if it lies beyond the memory.
void Trainer::keep(Dataset& data, std::size_t block) const {
  if ((block + 1) * block_rows * data.row_bytes() <= memory_bytes_) return;
  data.blocks[block] = {
      .offset = data.file->append({data.blocks[block].data, data.rows_in(block) * data.row_bytes()})};
}

void Trainer::add(const Rows& rows) {
  Resources& resources = context_.resources();
  const std::size_t before = std::exchange(values_.rows, values_.rows + rows.table.rows());
  while (values_.blocks.size() * block_rows < values_.rows) {
    const Block block = resources.memory->allocate(block_rows * values_.row_bytes());
    values_.blocks.push_back({.data = block.get(), .storage = block});
  }
  features_->read(resources.pool, rows, before, [&](std::size_t row) {
    return reinterpret_cast<double*>(values_.blocks[(before + row) / block_rows].storage.get()) +
           (before + row) % block_rows * values_.columns;
  });
  if (weight_column_) {
    weights_.resize(values_.rows);
    read_weights(*weight_column_, resources.pool, rows, std::span(weights_).subspan(before));
  }
  if (!values_.file && values_.blocks.size() * block_rows * values_.row_bytes() > memory_bytes_)
    values_.file = std::make_shared<SpillFile>();
  resources.pool.for_each(values_.rows / block_rows - before / block_rows,
                          [&](std::size_t index, unsigned) { keep(values_, before / block_rows + index); });
}

std::vector<std::size_t> Trainer::choose_features(ClusterModel& model, ClusterStats& stats) {
  std::vector<Moments> columns = combined(
      survey_on_host({.resources = context_.resources(), .data = values_, .stop = stop_}), values_.columns);
  const auto is_text = [&](std::size_t place) { return features_->holds_no_numbers(place); };
  for (std::size_t place = 0; place < columns.size(); ++place) {
    if (!is_text(place)) continue;
    if (columns[place].count != 0) doubtful_.push_back(names_[place]);
    columns[place] = {};
  }
  for (const std::string& name : doubtful_)
    stats.input.notes.push_back(
        fmt::format("column '{}' is no feature, because only some of its cells are numbers", name));
  const auto varies = [](const Moments& column) { return column.least < column.greatest; };
  const bool drops = options_.columns.empty() && std::ranges::any_of(columns, varies);
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < columns.size(); ++place) {
    const Moments& column = columns[place];
    if (is_text(place)) continue;
    if (drops && !varies(column)) {
      stats.constant_columns.push_back(names_[place]);
      continue;
    }
    if (column.count != 0)
      require_moderate(std::array{column.least, column.greatest}, ("column '" + names_[place] + "'").c_str());
    const double deviation = std::sqrt(column.variance());
    model.features.push_back(
        {.name = names_[place], .mean = column.mean(), .deviation = deviation > 0 ? deviation : 1});
    places.push_back(place);
  }
  if (places.empty()) refuse_no_features();
  return places;
}

/// Frees each block of values once it is scaled.
Dataset Trainer::scaled(const ClusterModel& model, std::span<const std::size_t> places) {
  Dataset data(scaled_type(model.scale), places.size());
  data.rows = values_.rows;
  data.blocks.resize(values_.blocks.size());
  data.file = values_.file;
  data.weights = weights_;
  for_each_block(context_.resources().pool, stop_, values_,
                 [&](const void* rows, std::size_t first, std::size_t count, unsigned) {
                   const Block block = context_.resources().memory->allocate(count * data.row_bytes());
                   scale_rows(model, places, {static_cast<const double*>(rows), count * values_.columns},
                              values_.columns, block.get());
                   data.blocks[first / block_rows] = {.data = block.get(), .storage = block};
                   values_.blocks[first / block_rows] = {};
                   keep(data, first / block_rows);
                 });
  return data;
}

ClusterModel Trainer::fit(ClusterStats& stats) {
  KMeansOptions fit = options_.fit;
  fit.start = {};
  double products = 0;
  for (const std::size_t clusters : options_.clusters) {
    fit.clusters = clusters;
    check_options(fit, values_.columns);
    products += products_of(fit);
  }
  ClusterModel model{.scale = options_.scale};
  const std::vector<std::size_t> places = choose_features(model, stats);
  const Dataset data = scaled(model, places);
  stats.bytes_spilled = data.file ? data.file->size() : 0;
  Fitter fitter(context_, data, products, stop_);
  stats.device = fitter.device();
  stats.device_note = fitter.device_note();
  model.centres = compare(fitter, stats);
  return model;
}

/// Fits each number of clusters, and returns the best one's centres.
Centres Trainer::compare(Fitter& fitter, ClusterStats& stats) const {
  KMeansOptions fit = options_.fit;
  fit.start = {};
  Centres centres;
  std::optional<Silhouette> silhouette;
  if (options_.clusters.size() > 1) silhouette.emplace(fitter, fit.seed);

  std::optional<double> best;
  for (const std::size_t clusters : options_.clusters) {
    fit.clusters = clusters;
    KMeansResult result;
    try {
      result = fitter.fit(fit);
    } catch (const TooFewRows& error) {
      const std::string reason =
          fmt::format("{}{}{}", error.what(), weights_.empty() ? "" : " with a weight",
                      options_.scale == Scale::none ? "" : " (by their scaled features)");
      if (stats.trials.empty()) throw UsageError(reason);
      stats.input.notes.push_back(reason);
      break;
    }
    stats.trials.push_back({.clusters = clusters,
                            .inertia = result.inertia,
                            .silhouette = silhouette ? silhouette->of(result.labels) : std::nullopt,
                            .iterations = result.iterations,
                            .has_converged = result.has_converged});
    if (stats.trials.size() > 1 && stats.trials.back().silhouette <= best) continue;
    best = stats.trials.back().silhouette;
    centres = largest_first(result);
    stats.inertia = result.inertia;
  }
  return centres;
}

}  // namespace wiremill::cluster
