// IPv4, IPv6 and their extension headers.
#pragma once

#include "packet/header_cursor.hpp"
#include "packet/packet.hpp"

namespace wiremill::packet {

/// Longer lengths, which only a jumbogram or a broken record can claim, are malformed.
inline constexpr u32 max_ip_bytes = 1U << 30;

struct IpHeader {
  const u8* addresses = nullptr;  ///< The source, then the destination.
  u32 total_bytes = 0;
  u32 fragment_id = 0;
  u32 fragment_offset = 0;  ///< In bytes.
  u8 version = 0;
  u8 protocol = 0;  ///< What follows the last extension header.
  u8 ttl = 0;
  u8 traits = 0;

  [[nodiscard]] WIREMILL_HD_INLINE Address source() const { return address(0); }
  [[nodiscard]] WIREMILL_HD_INLINE Address destination() const { return address(1); }

 private:
  [[nodiscard]] WIREMILL_HD_INLINE Address address(u32 which) const {
    constexpr u64 mapped_prefix = 0xffff'0000;
    const HeaderCursor both{.bytes = addresses, .at = 0, .captured_end = 0, .true_end = 0};
    if (version == 4) return {.front = 0, .back = mapped_prefix | u64{both.little<u32>(4 * which)} << 32};
    return {.front = both.little<u64>(16 * which), .back = both.little<u64>(16 * which + 8)};
  }
};

WIREMILL_HD_INLINE u8 fragment_traits(u32 offset, bool more) {
  if (offset != 0) return trait::fragment | trait::later_fragment;
  return more ? trait::fragment : 0;
}

WIREMILL_HD_INLINE Skip read_ipv4(HeaderCursor& cursor, IpHeader& ip) {
  if (!cursor.has(20)) return Skip::truncated;
  const u32 header_bytes = (cursor.byte(0) & 15U) * 4;
  ip.total_bytes = cursor.big16(2);
  if (ip.total_bytes == 0) ip.total_bytes = cursor.true_bytes_left();  // Segmentation offload.
  if (header_bytes < 20 || ip.total_bytes < header_bytes) return Skip::malformed;
  ip.fragment_id = cursor.big16(4) | u32{cursor.byte(9)} << 16;
  ip.fragment_offset = 8U * (cursor.big16(6) & 0x1fff);
  ip.traits = fragment_traits(ip.fragment_offset, (cursor.byte(6) & 0x20) != 0);
  ip.ttl = cursor.byte(8);
  ip.protocol = cursor.byte(9);
  ip.addresses = cursor.bytes + cursor.at + 12;
  cursor.advance(header_bytes);
  return Skip::none;
}

WIREMILL_HD_INLINE Skip read_ipv6(HeaderCursor& cursor, IpHeader& ip) {
  if (!cursor.has(40)) return Skip::truncated;
  ip.total_bytes = 40U + cursor.big16(4);
  ip.protocol = cursor.byte(6);
  constexpr u8 no_next_header = 59;
  if (ip.total_bytes == 40 && ip.protocol != no_next_header) {
    constexpr u16 jumbo_option = 0xc204;
    const bool jumbogram = ip.protocol == 0 && cursor.has(48) && cursor.big16(42) == jumbo_option;
    ip.total_bytes = jumbogram ? 40 + smaller(cursor.big32(44), max_ip_bytes) : cursor.true_bytes_left();
  }
  ip.ttl = cursor.byte(7);
  ip.addresses = cursor.bytes + cursor.at + 8;
  cursor.advance(40);
  return Skip::none;
}

namespace extension {
inline constexpr u8 hop_by_hop = 0;
inline constexpr u8 routing = 43;
inline constexpr u8 fragment = 44;
inline constexpr u8 authentication = 51;
inline constexpr u8 destination = 60;
}  // namespace extension

WIREMILL_HD_INLINE bool at_extension(const IpHeader& ip, bool past_authentication) {
  if ((ip.traits & trait::later_fragment) != 0) return false;
  if (ip.protocol == extension::authentication) return past_authentication;
  return ip.version == 6 && (ip.protocol == extension::hop_by_hop || ip.protocol == extension::routing ||
                             ip.protocol == extension::fragment || ip.protocol == extension::destination);
}

/// Reads the header of ip.version without extensions, and confines the cursor to what follows it.
WIREMILL_HD_INLINE Skip read_fixed_ip(HeaderCursor& cursor, IpHeader& ip) {
  const u32 start = cursor.at;
  const Skip skip = ip.version == 4 ? read_ipv4(cursor, ip) : read_ipv6(cursor, ip);
  if (skip != Skip::none) return skip;
  if (ip.total_bytes > max_ip_bytes) return Skip::malformed;
  cursor.true_end = start + ip.total_bytes;
  cursor.captured_end = smaller(cursor.captured_end, cursor.true_end);
  return Skip::none;
}

/// Steps over the extension header that ip.protocol names.
WIREMILL_HD_INLINE Skip read_extension(HeaderCursor& cursor, IpHeader& ip) {
  if (!cursor.has(8)) return cursor.true_bytes_left() < 8 ? Skip::malformed : Skip::truncated;
  u32 size = 8 + 8U * cursor.byte(1);
  if (ip.protocol == extension::authentication) size = 8 + 4U * cursor.byte(1);
  if (ip.protocol == extension::fragment) {
    size = 8;
    ip.fragment_offset = cursor.big16(2) & 0xfff8;
    ip.traits = fragment_traits(ip.fragment_offset, (cursor.byte(3) & 1) != 0);
    ip.fragment_id = cursor.big32(4);
  }
  ip.protocol = cursor.byte(0);
  cursor.advance(size);
  return Skip::none;
}

/// Reads an IP header and its extensions, and confines the cursor to what they carry.
WIREMILL_HD_INLINE Skip read_ip(HeaderCursor& cursor, bool past_authentication, IpHeader& ip) {
  if (!cursor.has(1)) return Skip::truncated;
  ip.version = cursor.byte(0) >> 4;
  if (ip.version != 4 && ip.version != 6) return Skip::malformed;
  if (const Skip skip = read_fixed_ip(cursor, ip); skip != Skip::none) return skip;
  while (at_extension(ip, past_authentication)) {
    if (const Skip skip = read_extension(cursor, ip); skip != Skip::none) return skip;
  }
  return cursor.at <= cursor.true_end ? Skip::none : Skip::malformed;
}

}  // namespace wiremill::packet
