#pragma once

#include <string_view>

#include "names/finding.hpp"

namespace wiremill::names {

/// Whether these bytes, however few, may start a TLS record that starts a ClientHello.
inline bool may_start_tls(std::string_view bytes) {
  const auto is = [&](std::size_t at, char value) { return bytes.size() <= at || bytes[at] == value; };
  return is(0, 0x16) && is(1, 3) && is(5, 1) && is(6, 0) && is(9, 3);
}

/// Takes the start of a TCP stream.
Parsed parse_tls_records(std::string_view stream);

/// Takes handshake bytes. `transport` is JA4's first letter.
Parsed parse_client_hello(std::string_view handshake, char transport);

}  // namespace wiremill::names
