#pragma once

#include <optional>
#include <string>

#include "core/portable.hpp"

namespace wiremill::names {

enum class Kind : u8 {
  client_hello,
  /// The start of a ClientHello, which has given a name but can give no fingerprint.
  partial_hello,
  dns_query,
  http_host,
};

/// What a packet has revealed.
struct Finding {
  u64 record = 0;
  Kind kind = Kind::dns_query;
  /// Printable ASCII. For a hello, three lines: the server name, ALPN and JA4.
  std::string text;
};

/// What a parser makes of the start of a message.
struct Parsed {
  std::optional<Finding> finding;
  bool wants_more = false;
};

}  // namespace wiremill::names
