#include "cluster/table/assigner.hpp"

#include <algorithm>
#include <numeric>

#include "cluster/fitter.hpp"

namespace wiremill::cluster {
namespace {

bool is_replaced(const Field& field) { return field.name == "cluster" || field.name == "distance"; }

std::vector<std::size_t> places_of(const ClusterModel& model, const Schema& schema) try {
  std::vector<std::size_t> places;
  for (const Feature& feature : model.features) {
    const auto exact = std::ranges::find(schema, feature.name, &Field::name);
    const std::size_t first = exact != schema.end() ? exact - schema.begin() : 0;
    // Of columns with one name, the first is the feature.
    const Schema searched = exact != schema.end() ? Schema{*exact} : schema;
    places.push_back(first + find_features(searched, {feature.name})[0]);
  }
  return places;
} catch (const UsageError& error) {
  throw UsageError(std::string("the model was fitted on other columns: ") + error.what());
}

}  // namespace

Schema clustered_schema(const Schema& input) {
  Schema schema = input;
  std::erase_if(schema, is_replaced);
  schema.insert(schema.end(),
                {{.name = "cluster", .type = Type::int32}, {.name = "distance", .type = Type::float64}});
  return schema;
}

Assigner::Assigner(Context context, ClusterModel model, const Schema& schema, std::string decimal,
                   std::string weights)
    : context_(std::move(context)),
      model_(std::move(model)),
      decimal_(std::move(decimal)),
      weights_(std::move(weights)),
      places_(places_of(model_, schema)),
      schema_(std::make_shared<const Schema>(clustered_schema(schema))),
      rows_(model_.centres.size()),
      defined_(model_.centres.values.size()) {
  if (places_.empty() || model_.centres.columns != places_.size() || rows_.empty())
    throw UsageError("a model needs features, and centres with a value for each");
}

Table Assigner::assign(const Rows& rows) {
  const Table& table = rows.table;
  Resources& resources = context_.resources();
  if (!reader_) reader_.emplace(table, places_, model_.scale == Scale::log, decimal_);
  const std::size_t width = places_.size();
  const PerRow<double> values = per_row<double>(resources, table.rows() * width);
  reader_->read(resources.pool, rows, 0, [&](std::size_t row) { return &values[row * width]; });

  const Type type = scaled_type(model_.scale);
  const Block scaled = resources.memory->allocate(values.size() * width_of(type));
  std::vector<std::size_t> all(width);
  std::iota(all.begin(), all.end(), 0);
  resources.pool.for_each(divide_up(table.rows(), block_rows), [&](std::size_t block, unsigned) {
    const std::size_t first = block * block_rows * width;
    scale_rows(model_, all, values.subspan(first, smaller(block_rows * width, values.size() - first)), width,
               scaled.get() + first * width_of(type));
  });
  const Matrix matrix{.data = scaled.get(),
                      .type = type,
                      .rows = table.rows(),
                      .columns = width,
                      .row_stride = std::ssize(all)};
  const Assignment found = wiremill::assign(context_, matrix, model_.centres);
  std::vector<double> weights(table.rows(), 1);
  if (!weights_.empty() && !weight_column_)
    weight_column_.emplace(table, find_features(table.schema(), {weights_}), false, decimal_);
  if (weight_column_) read_weights(*weight_column_, resources.pool, rows, weights);
  count(values, weights, found);

  std::vector<Column> columns;
  for (std::size_t place = 0; place < table.schema().size(); ++place) {
    if (!is_replaced(table.schema()[place])) columns.push_back(table.column(place));
  }
  for (double& distance : found.squared_distances) distance = std::sqrt(distance);
  columns.insert(columns.end(),
                 {{.values = found.labels.data()}, {.values = found.squared_distances.data()}});
  return {schema_, table.rows(), std::move(columns),
          std::make_shared<std::pair<Table, Assignment>>(table, found)};
}

void Assigner::count(std::span<const double> values, std::span<const double> weights,
                     const Assignment& found) {
  constexpr std::size_t run = 8;
  const std::size_t width = places_.size();
  device_ = found.device;
  // Each sum goes through the rows in order, so that it does not depend on the batches.
  const auto add_features = [&](std::size_t first) {
    for (std::size_t row = 0; row < found.labels.size(); ++row) {
      for (std::size_t feature = first; feature < smaller(width, first + run); ++feature)
        defined_[found.labels[row] * width + feature].add(values[row * width + feature], weights[row]);
    }
  };
  const auto add_rows = [&] {
    for (std::size_t row = 0; row < found.labels.size(); ++row) {
      ++rows_[found.labels[row]];
      inertia_ += found.squared_distances[row];
      rows_with_undefined_ += std::ranges::any_of(values.subspan(row * width, width),
                                                  [](double value) { return std::isnan(value); })
                                  ? 1
                                  : 0;
    }
  };
  context_.resources().pool.for_each(1 + divide_up(width, run), [&](std::size_t task, unsigned) {
    if (task == 0) add_rows();
    if (task != 0) add_features((task - 1) * run);
  });
}

ClusterSummary Assigner::summary_of(std::size_t cluster) const {
  constexpr std::size_t most_traits = 3;
  ClusterSummary summary{.rows = rows_[cluster]};
  for (std::size_t feature = 0; feature < places_.size(); ++feature) {
    const auto& [count, weight, sum] = defined_[cluster * places_.size() + feature];
    const double value = sum / weight;
    summary.centre.push_back(in_original_units(model_.scale, value));
    // A feature that few of the rows have says little about the cluster.
    if (weight != 0 && 2 * count >= summary.rows)
      summary.traits.push_back(
          {.feature = feature,
           .deviations = (value - model_.features[feature].mean) / model_.features[feature].deviation});
  }
  std::ranges::stable_sort(summary.traits, {},
                           [](const ClusterSummary::Trait& trait) { return -std::abs(trait.deviations); });
  summary.traits.resize(smaller(summary.traits.size(), most_traits));
  return summary;
}

void Assigner::summarise(ClusterStats& stats) const {
  stats.model = model_;
  stats.rows = std::accumulate(rows_.begin(), rows_.end(), u64{0});
  stats.rows_with_undefined = rows_with_undefined_;
  stats.undefined.assign(places_.size(), stats.rows);
  for (std::size_t at = 0; at < defined_.size(); ++at)
    stats.undefined[at % places_.size()] -= defined_[at].count;
  for (const Feature& feature : model_.features)
    stats.overall.push_back(in_original_units(model_.scale, feature.mean));
  for (std::size_t cluster = 0; cluster < rows_.size(); ++cluster)
    stats.clusters.push_back(summary_of(cluster));
}

}  // namespace wiremill::cluster
