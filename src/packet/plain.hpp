// Nearly all packets are plain: TCP or UDP straight after a fixed IP header, whole, and no tunnel.
#pragma once

#include "packet/tunnel.hpp"

namespace wiremill::packet {

template <int Version>
inline constexpr u32 fixed_ip_bytes = Version == 4 ? 20 : 40;

/// What a plain packet must have captured of its transport header. Decoding needs no more.
inline constexpr u32 plain_transport_bytes = 16;

/// Takes a cursor that stands on an IP header.
template <int Version>
WIREMILL_HD_INLINE bool is_plain(const HeaderCursor& cursor) {
  constexpr u32 ip_bytes = fixed_ip_bytes<Version>;
  if (!cursor.has(ip_bytes + plain_transport_bytes)) return false;
  if (Version == 4 ? cursor.byte(0) != 0x45 || (cursor.big16(6) & 0x3fff) != 0 : cursor.byte(0) >> 4 != 6)
    return false;
  const u8 protocol = cursor.byte(Version == 4 ? 9 : 6);
  return protocol == protocol::tcp ||
         (protocol == protocol::udp && !is_tunnel_port(cursor.big16(ip_bytes), cursor.big16(ip_bytes + 2)));
}

}  // namespace wiremill::packet
