#include "flow/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "wiremill/error.hpp"

namespace wiremill::flow {
namespace {

KeyFields parse_key_fields(const std::vector<std::string>& names) {
  KeyFields fields;
  for (const std::string& name : names) {
    const std::string lower = lower_case(name);
    if (lower == "vlan") {
      fields.vlan = true;
    } else if (lower == "tunnel") {
      fields.tunnel = true;
    } else if (lower == "interface") {
      fields.interface = true;
    } else {
      throw UsageError(fmt::format("unknown key field '{}': use vlan, tunnel or interface", name));
    }
  }
  return fields;
}

Nanoseconds to_nanoseconds(double seconds) {
  constexpr double a_century = 3.2e9;
  return std::llround(std::min(seconds, a_century) * one_second);
}

Rules rules_of(const FlowOptions& options, u32 max_row_packets) {
  if (!(options.idle_timeout > 0)) {
    throw UsageError(fmt::format("the idle timeout must be above 0 seconds, not {}", options.idle_timeout));
  }
  if (!(options.active_timeout >= 0)) {
    throw UsageError(
        fmt::format("the active timeout must be 0 (none) or more seconds, not {}", options.active_timeout));
  }
  return {
      .idle_timeout = to_nanoseconds(options.idle_timeout),
      .active_timeout = options.active_timeout == 0 ? end_of_time : to_nanoseconds(options.active_timeout),
      .max_packets = max_row_packets};
}

}  // namespace

Settings::Settings(const FlowOptions& options, u32 max_row_packets)
    : key(parse_key_fields(options.key)),
      decode{.open_tunnels = options.open_tunnels,
             .keyed_path =
                 (key.vlan ? packet::Path::vlan_bits : 0) | (key.tunnel ? packet::Path::tunnel_bits : 0),
             .keyed_interface = key.interface ? ~u64{0} : 0},
      rules(rules_of(options, max_row_packets)) {}

}  // namespace wiremill::flow
