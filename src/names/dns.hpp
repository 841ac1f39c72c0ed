#pragma once

#include <string_view>

#include "names/finding.hpp"

namespace wiremill::names {

inline constexpr u16 dns_port = 53;

/// Over UDP: DNS itself, multicast DNS and LLMNR.
inline bool is_dns_port(u16 port) { return any_of(port == dns_port, port == 5353, port == 5355); }

/// The name in the first question of a query or an answer.
std::optional<Finding> parse_dns(std::string_view message);

}  // namespace wiremill::names
