#include <nlohmann/json.hpp>

#include "wiremill/flow.hpp"

namespace wiremill {

std::string to_json(const FlowStats& stats, double seconds) {
  using Json = nlohmann::ordered_json;
  Json damage = Json::array();
  for (const Damage& item : stats.input.damage) {
    damage.push_back({{"path", item.path},
                      {"offset", item.offset ? Json(*item.offset) : Json()},
                      {"reason", item.reason}});
  }
  const Json json{{"device", name_of(stats.device)},
                  {"threads", stats.threads},
                  {"seconds", seconds},
                  {"files", stats.input.paths.size()},
                  {"packets_read", stats.packets_read},
                  {"packets_in_flows", stats.packets_in_flows},
                  {"packets_skipped", stats.packets_skipped},
                  {"flows", stats.flows},
                  {"peak_open_flows", stats.peak_open_flows},
                  {"damage", damage}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace wiremill
