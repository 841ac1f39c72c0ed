#include "flow_scorer.hpp"

#include <algorithm>

namespace wiremill::cli {

std::vector<std::string> FlowScorer::needed_columns(const ClusterModel& model,
                                                    std::vector<std::string> wanted) {
  if (wanted.empty()) return wanted;
  std::erase_if(wanted, [](const std::string& name) { return name == "cluster" || name == "distance"; });
  for (const Feature& feature : model.features) {
    if (std::ranges::count(wanted, feature.name) == 0) wanted.push_back(feature.name);
  }
  return wanted;
}

FlowScorer::FlowScorer(const Context& context, const ClusterModel& model, const Schema& flows,
                       const std::vector<std::string>& wanted)
    : assigner_(context, model, flows) {
  const Schema& all = assigner_.schema();
  for (const std::string& name : wanted) places_.push_back(index_of(all, name));
  for (std::size_t place = wanted.empty() ? 0 : all.size() - 2; place < all.size(); ++place) {
    if (std::ranges::count(places_, place) == 0) places_.push_back(place);
  }
  for (const std::size_t place : places_) schema_->push_back(all[place]);
}

Table FlowScorer::score(const Table& flows, const TableSource& source) {
  const auto scored = std::make_shared<Table>(assigner_.assign(flows, source));
  std::vector<Column> columns(places_.size());
  std::ranges::transform(places_, columns.begin(), [&](std::size_t place) { return scored->column(place); });
  return {schema_, scored->rows(), std::move(columns), scored};
}

}  // namespace wiremill::cli
