#include "flow/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "wiremill/error.hpp"

namespace wiremill {

constexpr std::array<std::string_view, 4> layout_names{"native", "cicflowmeter", "cicflowmeter-v4",
                                                       "nfstream"};

std::string_view name_of(Layout layout) { return layout_names.at(static_cast<std::size_t>(layout)); }

Layout parse_layout(std::string_view name) {
  const auto* found = std::ranges::find(layout_names, lower_case(name));
  if (found == layout_names.end())
    throw UsageError(fmt::format("unknown layout '{}': use one of {}", name, fmt::join(layout_names, ", ")));
  return static_cast<Layout>(found - layout_names.begin());
}

}  // namespace wiremill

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

Convention convention_of(Layout layout) {
  if (layout == Layout::native) return Convention::native;
  return layout == Layout::nfstream ? Convention::nfstream : Convention::cicflowmeter;
}

Rules rules_of(const FlowOptions& options, u32 max_row_packets) {
  const Convention convention = convention_of(options.layout);
  const double active = active_seconds(options);
  if (!(options.idle_timeout > 0)) {
    throw UsageError(fmt::format("the idle timeout must be above 0 seconds, not {}", options.idle_timeout));
  }
  if (!(active >= 0))
    throw UsageError(fmt::format("the active timeout must be 0 (none) or more seconds, not {}", active));
  if (options.sequence > max_sequence)
    throw UsageError(fmt::format("a sequence can have at most {} packets", max_sequence));
  // NFStream ends a flow when a timeout is reached, and the others when it is passed.
  const auto limit = [&](double seconds) {
    return larger<Nanoseconds>(to_nanoseconds(seconds) - (convention == Convention::nfstream ? 1 : 0), 0);
  };
  return {.idle_timeout = limit(options.idle_timeout),
          .active_timeout = active == 0 ? end_of_time : limit(active),
          .max_packets = max_row_packets,
          .early_packets = options.early,
          .convention = convention};
}

packet::DecodeOptions decoding_of(const FlowOptions& options, KeyFields key) {
  using namespace packet;
  const Convention convention = convention_of(options.layout);
  const bool tunnels = options.open_tunnels.value_or(convention != Convention::cicflowmeter);
  DecodeOptions decode{.tunnels = tunnels ? usual_tunnels : u8{0},
                       .ports = convention == Convention::native ? KeyedPorts::all : KeyedPorts::not_icmp,
                       .keyed_path = (key.vlan ? Path::vlan_bits : 0) | (key.tunnel ? Path::tunnel_bits : 0),
                       .keyed_interface = key.interface ? ~u64{0} : 0};
  if (convention != Convention::nfstream) {
    if (options.accounting_mode != 0) throw UsageError("only the nfstream layout has accounting modes");
    return decode;
  }
  if (options.accounting_mode > static_cast<unsigned>(Measure::payload))
    throw UsageError("the accounting mode must be 0, 1, 2 or 3");
  if (key.vlan || key.tunnel)
    throw UsageError("the nfstream layout has its own way to tell VLANs and tunnels apart");
  decode.tunnels = tunnels ? tunnel_set(Tunnel::ip, Tunnel::gtp_user, Tunnel::capwap, Tunnel::tzsp)
                           : tunnel_set(Tunnel::ip);
  decode.tunnels_by_kind = tunnels;
  decode.past_authentication = false;
  decode.measure = static_cast<Measure>(options.accounting_mode);
  decode.ports = KeyedPorts::no_others;
  decode.keyed_path = Path::inner_vlan_bits | Path::tunnel_bits;
  return decode;
}

}  // namespace

double active_seconds(const FlowOptions& options) {
  return options.active_timeout.value_or(convention_of(options.layout) == Convention::cicflowmeter ? 120
                                                                                                   : 1800);
}

Settings::Settings(const FlowOptions& options, u32 max_row_packets)
    : key(parse_key_fields(options.key)),
      decode(decoding_of(options, key)),
      rules(rules_of(options, max_row_packets)) {}

}  // namespace wiremill::flow
