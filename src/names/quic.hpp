// A client's Initial packets, whose keys anyone can derive (RFC 9001, RFC 9369).
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/portable.hpp"

namespace wiremill::names {

/// The destination connection ID, if the datagram starts with an Initial packet of a known version.
std::optional<std::string_view> initial_destination(std::string_view datagram);

struct CryptoFrame {
  u64 offset;
  std::string bytes;
};

/// The handshake bytes in a datagram's Initial packets, or nothing if the keys do not fit. They come from the
/// first destination that the client used.
std::optional<std::vector<CryptoFrame>> open_initials(std::string_view datagram,
                                                      std::string_view first_destination);

}  // namespace wiremill::names
