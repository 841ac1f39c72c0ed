#pragma once

#include <array>

#include "packet/packet.hpp"

namespace wiremill::names {

inline constexpr std::size_t community_id_bytes = 31;

/// A flow as one of its packets shows it: the sender's end first.
struct Ends {
  std::array<packet::Address, 2> address;
  std::array<u16, 2> port;
  u16 icmp_type_and_code;
  u8 protocol;
  u8 ip_version;
};

/// Writes Community ID version 1, with the seed 0, and returns its end.
char* write_community_id(char* out, Ends ends);

}  // namespace wiremill::names
