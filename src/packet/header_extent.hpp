#pragma once

#include "packet/decode.hpp"

namespace wiremill::packet {

/// How many of a frame's bytes decode() can need: little for plain TCP and UDP, all of them for the rest.
/// Sending only these to the GPU keeps payloads off the bus.
inline u32 header_extent(const u8* bytes, const Frame& frame) {
  constexpr u32 transport_bytes_read = 16;
  const u32 everything = smaller(frame.captured_bytes, max_header_depth);
  HeaderCursor cursor{.bytes = bytes, .at = 0, .captured_end = everything, .true_end = everything};
  Path path;
  if (find_ip(cursor, layer_of_link(frame.link), path) != Skip::none) return everything;
  if (!cursor.has(20 + transport_bytes_read)) return everything;

  const bool plain_ipv4 = cursor.byte(0) == 0x45;
  if (!plain_ipv4 && cursor.byte(0) >> 4 != 6) return everything;
  const u8 protocol = cursor.byte(plain_ipv4 ? 9 : 6);
  cursor.advance(plain_ipv4 ? 20 : 40);
  if (!cursor.has(transport_bytes_read)) return everything;
  const bool plain = protocol == protocol::tcp ||
                     (protocol == protocol::udp && !is_tunnel_port(cursor.big16(0), cursor.big16(2)));
  return plain ? cursor.at + transport_bytes_read : everything;
}

}  // namespace wiremill::packet
