#include "cluster/table/engine.hpp"
#include "core/report_json.hpp"

namespace wiremill {
namespace {

Json json_of(const ClusterSummary& summary, const ClusterStats& stats) {
  Json traits = Json::array();
  for (const auto& [feature, deviations] : summary.traits) {
    traits.push_back({{"feature", stats.model.features[feature].name},
                      {"value", summary.centre[feature]},
                      {"overall", stats.overall[feature]},
                      {"deviations", deviations}});
  }
  return {{"rows", summary.rows}, {"traits", traits}};
}

}  // namespace

ClusterReader::ClusterReader(const Context& context, const std::vector<CaptureInput>& inputs,
                             const ClusterOptions& options, const InputOptions& input_options,
                             const std::stop_token& cancel) {
  InputOptions with_names = input_options;
  if (!with_names.is_known) with_names.is_known = names_in(options);
  with_names.has_decimal_comma = options.decimal == ",";
  const auto open = [=] { return open_input(context, inputs, with_names, cancel); };
  engine_ = std::make_unique<cluster::Engine>(context, options, open(), open, cancel);
}

ClusterReader::ClusterReader(const Context& context, std::unique_ptr<TableSource> source,
                             const ClusterOptions& options, const std::stop_token& cancel)
    : engine_(std::make_unique<cluster::Engine>(context, options, as_input(std::move(source)), nullptr,
                                                cancel)) {}

ClusterReader::~ClusterReader() = default;

const Schema& ClusterReader::schema() const { return engine_->schema(); }

std::optional<Table> ClusterReader::next() { return engine_->next(); }

std::uint64_t ClusterReader::row_number(std::size_t row) const {
  return engine_->rows_before_latest() + row + 1;
}

bool ClusterReader::is_stream() const {
  return engine_->has_model() && engine_->input().origin() != Input::Origin::stored;
}

const ClusterStats& ClusterReader::stats() const { return engine_->stats(); }

Progress ClusterReader::progress() const { return engine_->input().progress(); }

std::string to_json(const ClusterStats& stats, double seconds) {
  Json json = json_of_run(stats, seconds);
  json.update({{"rows", stats.rows},
               {"k", stats.clusters.size()},
               {"inertia", stats.inertia},
               {"scale", name_of(stats.model.scale)},
               {"features", Json::array()},
               {"centroids", Json::array()},
               {"clusters", Json::array()},
               {"trials", Json::array()},
               {"constant_columns", stats.constant_columns},
               {"rows_with_undefined", stats.rows_with_undefined},
               {"undefined", Json::object()},
               {"bytes_spilled", stats.bytes_spilled},
               {"damage", json_of(stats.input.damage)}});
  for (std::size_t place = 0; const Feature& feature : stats.model.features) {
    json["features"].push_back(feature.name);
    if (const u64 count = stats.undefined[place++]; count != 0) json["undefined"][feature.name] = count;
  }
  for (const ClusterSummary& summary : stats.clusters) {
    json["centroids"].push_back(summary.centre);
    json["clusters"].push_back(json_of(summary, stats));
  }
  for (const ClusterTrial& trial : stats.trials) {
    json["trials"].push_back({{"k", trial.clusters},
                              {"inertia", trial.inertia},
                              {"silhouette", trial.silhouette ? Json(*trial.silhouette) : Json()},
                              {"iterations", trial.iterations},
                              {"converged", trial.has_converged}});
  }
  return text_of(json);
}

}  // namespace wiremill
