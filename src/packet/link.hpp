// The layers below IP.
#pragma once

#include "packet/frame.hpp"
#include "packet/header_cursor.hpp"
#include "packet/packet.hpp"

namespace wiremill::packet {

/// The header that a cursor stands on. The values from `ip` on end the search.
enum class Layer : u8 {
  ethernet,
  vlan,
  llc,
  mpls,
  pppoe,
  ppp,
  cisco_hdlc,
  loopback,
  linux_cooked,
  linux_cooked2,
  ppi,
  radiotap,
  wifi,
  padded_wifi,
  swapped_wifi,
  ip,
  other,
  unsupported,
  encrypted,
  cut,
};

WIREMILL_HD_INLINE Layer layer_of_link(Link link) {
  if (link == Link::ethernet) return Layer::ethernet;
  switch (link) {
    case Link::null:
    case Link::loop: return Layer::loopback;
    case Link::ppp:
    case Link::ppp_hdlc: return Layer::ppp;
    case Link::pppoe: return Layer::pppoe;
    case Link::raw_bsd:
    case Link::raw_openbsd:
    case Link::raw:
    case Link::ipv4:
    case Link::ipv6: return Layer::ip;
    case Link::cisco_hdlc: return Layer::cisco_hdlc;
    case Link::wifi: return Layer::wifi;
    case Link::linux_cooked: return Layer::linux_cooked;
    case Link::linux_cooked2: return Layer::linux_cooked2;
    case Link::radiotap: return Layer::radiotap;
    case Link::ppi: return Layer::ppi;
    default: return Layer::unsupported;
  }
}

inline bool is_supported(Link link) { return layer_of_link(link) != Layer::unsupported; }

WIREMILL_HD_INLINE Layer layer_of_ethertype(u16 type) {
  constexpr u16 longest_802_3_frame = 1500;
  if (type == 0x0800 || type == 0x86dd) return Layer::ip;
  switch (type) {
    case 0x8100:
    case 0x88a8:
    case 0x9100: return Layer::vlan;
    case 0x8847:
    case 0x8848: return Layer::mpls;
    case 0x8864: return Layer::pppoe;
    case 0x880b: return Layer::ppp;
    case 0x6558: return Layer::ethernet;
    case 0x8870: return Layer::llc;
    default: return type <= longest_802_3_frame ? Layer::llc : Layer::other;
  }
}

/// Steps over a header of `size` bytes that has an EtherType at `type_offset`.
WIREMILL_HD_INLINE Layer skip_typed_header(HeaderCursor& cursor, u32 size, u32 type_offset) {
  if (!cursor.has(size)) return Layer::cut;
  const u16 type = cursor.big16(type_offset);
  cursor.advance(size);
  return layer_of_ethertype(type);
}

WIREMILL_HD_INLINE Layer skip_vlan(HeaderCursor& cursor, Path& path) {
  if (!cursor.has(4)) return Layer::cut;
  path.enter_vlan(cursor.big16(0) & 0x0fff);
  return skip_typed_header(cursor, 4, 2);
}

WIREMILL_HD_INLINE Layer skip_llc(HeaderCursor& cursor) {
  if (!cursor.has(3)) return Layer::cut;
  if (cursor.big16(0) == 0x0606 && cursor.byte(2) == 3) {
    cursor.advance(3);
    return Layer::ip;
  }
  if (cursor.big16(0) != 0xaaaa) return Layer::other;
  if (!cursor.has(8)) return Layer::cut;
  // Under any other organisation's code, the last two bytes of SNAP are not an EtherType.
  const u32 organisation = cursor.big32(2) & 0xff'ffff;
  return organisation == 0 || organisation == 0xf8 ? skip_typed_header(cursor, 8, 6) : Layer::other;
}

WIREMILL_HD_INLINE Layer skip_mpls_label(HeaderCursor& cursor) {
  if (!cursor.has(5)) return Layer::cut;
  const bool bottom = (cursor.byte(2) & 1) != 0;
  cursor.advance(4);
  if (!bottom) return Layer::mpls;
  // MPLS does not name its payload; routers too go by the first four bits.
  const int nibble = cursor.byte(0) >> 4;
  if (nibble == 4 || nibble == 6) return Layer::ip;
  // A pseudowire's control word starts with zeros, but so do many MAC addresses.
  const auto ip_type_at = [&cursor](u32 offset) {
    return cursor.has(offset + 2) && layer_of_ethertype(cursor.big16(offset)) == Layer::ip;
  };
  const bool bare_ethernet = ip_type_at(12) && !ip_type_at(16);
  if (nibble == 0 && !bare_ethernet) cursor.advance(4);
  return Layer::ethernet;
}

WIREMILL_HD_INLINE Layer skip_ppp(HeaderCursor& cursor) {
  if (!cursor.has(4)) return Layer::cut;
  if (cursor.big16(0) == 0x0f00 || cursor.big16(0) == 0x8f00) return Layer::cisco_hdlc;
  if (cursor.big16(0) == 0xff03) cursor.advance(2);
  const bool compressed = (cursor.byte(0) & 1) != 0;
  const u16 type = compressed ? cursor.byte(0) : cursor.big16(0);
  cursor.advance(compressed ? 1 : 2);
  if (type == 0x21 || type == 0x57) return Layer::ip;
  return type == 0x281 || type == 0x283 ? Layer::mpls : Layer::other;
}

WIREMILL_HD_INLINE Layer skip_loopback(HeaderCursor& cursor) {
  if (!cursor.has(4)) return Layer::cut;
  // The address family is in the writer's byte order, and each system has its own number for IPv6.
  const u32 family = smaller(cursor.little<u32>(0), cursor.big32(0));
  cursor.advance(4);
  const bool ip = family == 2 || family == 10 || family == 23 || family == 24 || family == 28 || family == 30;
  return ip ? Layer::ip : Layer::other;
}

WIREMILL_HD_INLINE Layer skip_ppi(HeaderCursor& cursor) {
  if (!cursor.has(8)) return Layer::cut;
  const auto inner = static_cast<Link>(cursor.little<u16>(4));
  cursor.advance(larger<u32>(8, cursor.little<u16>(2)));
  return layer_of_link(inner);
}

WIREMILL_HD_INLINE Layer skip_radiotap(HeaderCursor& cursor) {
  if (!cursor.has(8)) return Layer::cut;
  const u32 size = larger<u32>(8, cursor.little<u16>(2));
  if (!cursor.has(size)) return Layer::cut;
  const auto present = cursor.little<u32>(4);
  u32 field = 8;
  while (field + 4 <= size && (cursor.byte(field - 1) & 0x80) != 0) field += 4;  // More presence words.
  if ((present & 1) != 0) field = ((field + 7) & ~7U) + 8;                       // The aligned timer.
  const bool padded = (present & 2) != 0 && field < size && (cursor.byte(field) & 0x20) != 0;
  cursor.advance(size);
  return padded ? Layer::padded_wifi : Layer::wifi;
}

WIREMILL_HD_INLINE Layer skip_wifi(HeaderCursor& cursor, Layer variant) {
  if (!cursor.has(2)) return Layer::cut;
  const u8 kind = cursor.byte(variant == Layer::swapped_wifi ? 1 : 0);
  const u8 flags = cursor.byte(variant == Layer::swapped_wifi ? 0 : 1);
  if ((kind & 0x4f) != 0x08) return Layer::other;  // Not a data frame with a body.
  if ((flags & 0x40) != 0) return Layer::encrypted;
  u32 size = (flags & 3) == 3 ? 30 : 24;
  bool aggregate = false;
  if ((kind & 0x80) != 0) {  // QoS control, and then perhaps HT control.
    if (!cursor.has(size + 2)) return Layer::cut;
    aggregate = (cursor.byte(size) & 0x80) != 0;
    size += (flags & 0x80) != 0 ? 6 : 2;
  }
  if (variant == Layer::padded_wifi) size = (size + 3) & ~3U;
  cursor.advance(aggregate ? size + 14 : size);
  return Layer::llc;
}

WIREMILL_HD_INLINE Layer skip_layer(HeaderCursor& cursor, Layer layer, Path& path) {
  switch (layer) {
    case Layer::ethernet: return skip_typed_header(cursor, 14, 12);
    case Layer::vlan: return skip_vlan(cursor, path);
    case Layer::llc: return skip_llc(cursor);
    case Layer::mpls: return skip_mpls_label(cursor);
    case Layer::pppoe: cursor.advance(6); return Layer::ppp;
    case Layer::ppp: return skip_ppp(cursor);
    case Layer::cisco_hdlc: return skip_typed_header(cursor, 4, 2);
    case Layer::loopback: return skip_loopback(cursor);
    case Layer::linux_cooked: return skip_typed_header(cursor, 16, 14);
    case Layer::linux_cooked2: return skip_typed_header(cursor, 20, 0);
    case Layer::ppi: return skip_ppi(cursor);
    case Layer::radiotap: return skip_radiotap(cursor);
    case Layer::wifi:
    case Layer::padded_wifi:
    case Layer::swapped_wifi: return skip_wifi(cursor, layer);
    default: return layer;
  }
}

WIREMILL_HD __attribute__((noinline)) inline Layer skip_layers(HeaderCursor& cursor, Layer layer,
                                                               Path& path) {
  while (layer < Layer::ip) layer = skip_layer(cursor, layer, path);
  return layer;
}

/// Takes a cursor at the start of a frame. For 802.11, the second and the third address.
WIREMILL_HD inline LinkAddresses link_addresses_of(HeaderCursor cursor, Link link) {
  Layer layer = layer_of_link(link);
  for (Path ignored; layer == Layer::ppi || layer == Layer::radiotap;)
    layer = skip_layer(cursor, layer, ignored);
  const bool wifi = layer == Layer::wifi || layer == Layer::padded_wifi;
  LinkAddresses addresses{};
  if ((!wifi && layer != Layer::ethernet) || !cursor.has(wifi ? 22 : 12)) return addresses;
  memcpy(&addresses.source, cursor.bytes + cursor.at + (wifi ? 10 : 6), sizeof addresses.source);
  memcpy(&addresses.destination, cursor.bytes + cursor.at + (wifi ? 16 : 0), sizeof addresses.destination);
  return addresses;
}

/// Moves the cursor to the next IP header, or says why there is none.
WIREMILL_HD_INLINE Skip find_ip(HeaderCursor& cursor, Layer layer, Path& path) {
  // Most frames are Ethernet, and would pay for the loop's indirect jump.
  if (layer == Layer::ethernet) layer = skip_typed_header(cursor, 14, 12);
  if (layer == Layer::ip) return Skip::none;
  // Copies, so that the call does not pin the caller's variables to memory.
  HeaderCursor moved = cursor;
  Path passed = path;
  layer = skip_layers(moved, layer, passed);
  cursor.at = moved.at;
  path = passed;
  if (layer == Layer::ip) return Skip::none;
  if (layer == Layer::other) return Skip::not_ip;
  if (layer == Layer::cut) return Skip::truncated;
  return layer == Layer::encrypted ? Skip::encrypted_link : Skip::unsupported_link;
}

}  // namespace wiremill::packet
