#include "core/report_json.hpp"
#include "wiremill/flow.hpp"

namespace wiremill {

std::string to_json(const FlowStats& stats, double seconds) {
  Json json = json_of_run(stats, seconds);
  json.update({{"packets_read", stats.packets_read},
               {"packets_in_flows", stats.packets_in_flows},
               {"packets_skipped", stats.packets_skipped},
               {"flows", stats.flows},
               {"peak_open_flows", stats.peak_open_flows},
               {"damage", json_of(stats.input.damage)}});
  if (stats.packets_dropped) json["packets_dropped"] = *stats.packets_dropped;
  if (stats.labels) {
    Json& rules = json["label_rules"] = Json::array();
    for (const LabelRule& rule : stats.labels->rules())
      rules.push_back(
          {{"row", rule.row}, {"label", rule.label}, {"flows", stats.label_counts[rules.size()]}});
    json["flows_with_default_label"] = stats.label_counts.back();
  }
  if (stats.flows_with_undefined) json["flows_with_undefined"] = *stats.flows_with_undefined;
  return text_of(json);
}

}  // namespace wiremill
