// What the stats of all operations share.
#pragma once

#include <nlohmann/json.hpp>

#include "wiremill/capture.hpp"
#include "wiremill/context.hpp"

namespace wiremill {

using Json = nlohmann::ordered_json;

/// The keys that come first.
template <class Stats>
Json json_of_run(const Stats& stats, double seconds) {
  return {{"device", name_of(stats.device)},
          {"threads", stats.threads},
          {"seconds", seconds},
          {"files", stats.input.paths.size()}};
}

inline Json json_of(const std::vector<Damage>& damage) {
  Json list = Json::array();
  for (const Damage& item : damage)
    list.push_back({{"path", item.path},
                    {"offset", item.offset ? Json(*item.offset) : Json()},
                    {"reason", item.reason}});
  return list;
}

/// File names need not be UTF-8.
inline std::string text_of(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace wiremill
