// Tunnels. Each function moves the cursor to the tunnel's contents and names them, or returns Layer::other.
#pragma once

#include "packet/header_cursor.hpp"
#include "packet/link.hpp"
#include "packet/packet.hpp"

namespace wiremill::packet {

namespace port {
inline constexpr u16 gtp_user = 2152;
inline constexpr u16 vxlan = 4789;
inline constexpr u16 capwap_data = 5247;
inline constexpr u16 geneve = 6081;
inline constexpr u16 linux_vxlan = 8472;
inline constexpr u16 tzsp = 37008;
}  // namespace port

/// The first four values are NFStream's numbers.
enum class Tunnel : u8 { none, gtp_user, capwap, tzsp, ip, gre, vxlan, geneve };

template <class... Kinds>
WIREMILL_HD constexpr u8 tunnel_set(Kinds... kinds) {
  return ((1U << static_cast<u8>(kinds)) | ...);
}

WIREMILL_HD_INLINE Layer open_erspan(HeaderCursor& cursor, bool type_three, Path& path) {
  if (!cursor.has(type_three ? 12 : 8)) return Layer::other;
  path.enter_tunnel(cursor.big16(2) & 0x3ff);
  if (!type_three) {
    cursor.advance(8);
    return Layer::ethernet;
  }
  const bool holds_ip = (cursor.byte(10) >> 2 & 0x1f) == 2;
  cursor.advance((cursor.byte(11) & 1) != 0 ? 20 : 12);
  return holds_ip ? Layer::ip : Layer::ethernet;
}

WIREMILL_HD_INLINE Layer open_gre(HeaderCursor& cursor, Path& path) {
  if (!cursor.has(4)) return Layer::other;
  const u16 flags = cursor.big16(0);
  const u16 type = cursor.big16(2);
  const bool pptp = (flags & 7) == 1;
  const bool sequenced = (flags & 0x1000) != 0;
  if ((flags & 0x4000) != 0 || (flags & 7) > 1) return Layer::other;  // Source routing, or a later version.
  cursor.advance((flags & 0x8000) != 0 ? 8 : 4);
  if ((flags & 0x2000) != 0) {
    if (!cursor.has(4)) return Layer::other;
    path.enter_tunnel(pptp ? cursor.big16(2) : cursor.big32(0));  // PPTP keeps a length in the upper half.
    cursor.advance(4);
  }
  if (sequenced) cursor.advance(4);
  if (pptp && (flags & 0x80) != 0) cursor.advance(4);
  // ERSPAN type I has no header, and is told from type II by the lack of a sequence number.
  if (type == 0x88be) return sequenced ? open_erspan(cursor, false, path) : Layer::ethernet;
  if (type == 0x22eb) return open_erspan(cursor, true, path);
  return layer_of_ethertype(type);
}

WIREMILL_HD_INLINE Layer open_vxlan(HeaderCursor& cursor, Path& path) {
  if (!cursor.has(8) || (cursor.byte(0) & 0x08) == 0) return Layer::other;
  path.enter_tunnel(cursor.big32(4) >> 8);
  cursor.advance(8);
  return Layer::ethernet;
}

WIREMILL_HD_INLINE Layer open_geneve(HeaderCursor& cursor, Path& path) {
  if (!cursor.has(8) || cursor.byte(0) >> 6 != 0) return Layer::other;
  const u16 type = cursor.big16(2);
  path.enter_tunnel(cursor.big32(4) >> 8);
  cursor.advance(8 + 4U * (cursor.byte(0) & 0x3f));
  return layer_of_ethertype(type);
}

WIREMILL_HD_INLINE Layer open_gtp_user(HeaderCursor& cursor, Path& path) {
  constexpr u8 user_data = 0xff;
  if (!cursor.has(12) || (cursor.byte(0) & 0xf0) != 0x30 || cursor.byte(1) != user_data) return Layer::other;
  path.enter_tunnel(cursor.big32(4));
  bool extended = (cursor.byte(0) & 4) != 0 && cursor.byte(11) != 0;
  cursor.advance((cursor.byte(0) & 7) != 0 ? 12 : 8);
  while (extended) {
    const u32 size = cursor.has(1) ? 4U * cursor.byte(0) : 0;
    if (size == 0 || !cursor.has(size)) return Layer::other;
    extended = cursor.byte(size - 1) != 0;
    cursor.advance(size);
  }
  return Layer::ip;
}

WIREMILL_HD_INLINE Layer open_capwap(HeaderCursor& cursor) {
  constexpr u8 fragment_or_keep_alive = 0x88;
  if (!cursor.has(8) || cursor.byte(0) != 0 || (cursor.byte(3) & fragment_or_keep_alive) != 0)
    return Layer::other;
  const bool wifi = (cursor.byte(2) & 1) != 0;
  cursor.advance(4U * (cursor.byte(1) >> 3));
  if (!wifi) return Layer::ethernet;
  // Cisco's equipment swaps the first two bytes.
  return cursor.has(2) && (cursor.byte(1) & 0x0f) == 0x08 && (cursor.byte(0) & 0x0f) != 0x08
             ? Layer::swapped_wifi
             : Layer::wifi;
}

WIREMILL_HD_INLINE Layer open_tzsp(HeaderCursor& cursor) {
  constexpr u32 received_ethernet = 0x0100'0001;
  constexpr u8 padding_tag = 0;
  constexpr u8 end_tag = 1;
  if (!cursor.has(4) || cursor.big32(0) != received_ethernet) return Layer::other;
  cursor.advance(4);
  while (cursor.has(2) && cursor.byte(0) != end_tag)
    cursor.advance(cursor.byte(0) == padding_tag ? 1 : 2U + cursor.byte(1));
  cursor.advance(1);
  return Layer::ethernet;
}

WIREMILL_HD_INLINE bool is_tunnel_port(u16 source, u16 destination) {
  const auto either = [&](u16 port) { return any_of(source == port, destination == port); };
  return any_of(destination == port::vxlan, destination == port::linux_vxlan, destination == port::geneve,
                either(port::gtp_user), either(port::capwap_data), either(port::tzsp));
}

WIREMILL_HD_INLINE Tunnel tunnel_over_udp(u16 source, u16 destination) {
  if (!is_tunnel_port(source, destination)) return Tunnel::none;
  if (destination == port::vxlan || destination == port::linux_vxlan) return Tunnel::vxlan;
  if (destination == port::geneve) return Tunnel::geneve;
  if (source == port::gtp_user || destination == port::gtp_user) return Tunnel::gtp_user;
  return source == port::capwap_data || destination == port::capwap_data ? Tunnel::capwap : Tunnel::tzsp;
}

WIREMILL_HD_INLINE Tunnel tunnel_of(u8 protocol, u16 source, u16 destination) {
  if (protocol == protocol::ipv4 || protocol == protocol::ipv6) return Tunnel::ip;
  if (protocol == protocol::gre) return Tunnel::gre;
  return protocol == protocol::udp ? tunnel_over_udp(source, destination) : Tunnel::none;
}

/// Takes a cursor that stands just after an IP header and its extensions.
WIREMILL_HD_INLINE Layer open_tunnel(HeaderCursor& cursor, Tunnel tunnel, Path& path) {
  if (tunnel == Tunnel::ip) return Layer::ip;
  if (tunnel == Tunnel::gre) return open_gre(cursor, path);
  cursor.advance(8);
  switch (tunnel) {
    case Tunnel::gtp_user: return open_gtp_user(cursor, path);
    case Tunnel::capwap: return open_capwap(cursor);
    case Tunnel::tzsp: return open_tzsp(cursor);
    case Tunnel::vxlan: return open_vxlan(cursor, path);
    default: return open_geneve(cursor, path);
  }
}

}  // namespace wiremill::packet
