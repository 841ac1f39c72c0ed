#include <algorithm>

#include "cluster/table/assigner.hpp"

namespace wiremill {
namespace {

/// The features are computed whether or not they are to be written.
FlowOptions with_features(FlowOptions options, const std::optional<ClusterModel>& model) {
  std::vector<std::string>& columns = options.columns;
  if (!model || columns.empty()) return options;
  std::erase_if(columns, [](const std::string& name) { return name == "cluster" || name == "distance"; });
  for (const Feature& feature : model->features) {
    if (std::ranges::count(columns, feature.name) == 0) columns.push_back(feature.name);
  }
  return options;
}

}  // namespace

ScoredFlowReader::ScoredFlowReader(const Context& context, const std::vector<CaptureInput>& inputs,
                                   const FlowOptions& options, const std::optional<ClusterModel>& model,
                                   const std::stop_token& cancel)
    : flows_(context, inputs, with_features(options, model), cancel) {
  if (!model) return;
  assigner_ = std::make_unique<cluster::Assigner>(context, *model, flows_.schema(), "");
  const Schema& all = assigner_->schema();
  for (const std::string& name : options.columns) places_.push_back(index_of(all, name));
  for (std::size_t place = options.columns.empty() ? 0 : all.size() - 2; place < all.size(); ++place) {
    if (std::ranges::count(places_, place) == 0) places_.push_back(place);
  }
  schema_ = std::make_shared<Schema>();
  for (const std::size_t place : places_) schema_->push_back(all[place]);
}

ScoredFlowReader::~ScoredFlowReader() = default;

std::optional<Table> ScoredFlowReader::next() {
  std::optional<Table> flows = flows_.next();
  if (!flows || !assigner_) return flows;
  const auto scored =
      std::make_shared<Table>(assigner_->assign({.table = *flows, .source = flows_, .file = {}}));
  std::vector<Column> columns(places_.size());
  std::ranges::transform(places_, columns.begin(), [&](std::size_t place) { return scored->column(place); });
  return Table(schema_, scored->rows(), std::move(columns), scored);
}

FlowStats ScoredFlowReader::stats() const {
  FlowStats stats = flows_.stats();
  if (assigner_) stats.flows_with_undefined = assigner_->rows_with_undefined();
  return stats;
}

}  // namespace wiremill
