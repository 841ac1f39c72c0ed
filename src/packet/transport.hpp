// TCP, UDP, SCTP and ICMP.
#pragma once

#include "packet/header_cursor.hpp"
#include "packet/ip.hpp"
#include "packet/packet.hpp"

namespace wiremill::packet {

struct Transport {
  u32 payload_bytes = 0;
  u32 sequence = 0;
  u32 ports = 0;  ///< The source in the upper half.
  u16 window = 0;
  u8 header_bytes = 0;
  u8 tcp_flags = 0;
  u8 traits = 0;
  Role role = Role::unknown;
  bool one_way = false;  ///< An ICMP message that has no reply, so each direction is its own flow.
};

WIREMILL_HD_INLINE void read_tcp(const HeaderCursor& cursor, Transport& out) {
  out.header_bytes = 20;
  const u32 claimed = cursor.has(14) ? (cursor.byte(12) >> 4) * 4U : 0;
  if (cursor.has(14)) {
    out.tcp_flags = cursor.byte(13);
    if ((out.tcp_flags & tcp::syn) != 0)
      out.role = (out.tcp_flags & tcp::ack) != 0 ? Role::server : Role::client;
  }
  const bool plausible = claimed >= 20 && claimed <= cursor.true_bytes_left();
  if (plausible) out.header_bytes = static_cast<u8>(claimed);
  if (!plausible || !cursor.has(16)) {
    out.traits = trait::incomplete_header;
    return;
  }
  out.sequence = cursor.big32(4);
  out.window = cursor.big16(14);
  out.traits = trait::tcp_header | trait::sequenced;
}

WIREMILL_HD_INLINE void read_sctp(const HeaderCursor& cursor, Transport& out) {
  constexpr u8 init = 1;
  constexpr u8 init_ack = 2;
  out.header_bytes = 12;
  if (!cursor.has(13)) return;
  if (cursor.byte(12) == init) out.role = Role::client;
  if (cursor.byte(12) == init_ack) out.role = Role::server;
}

/// The type that answers an ICMP request, or -1 if `type` is not a request. These are Community ID's pairs.
WIREMILL_HD_INLINE int icmp_reply_type(u8 protocol, int type) {
  if (protocol == protocol::icmp) {
    if (type == 8) return 0;
    if (type == 10) return 9;
    return type == 13 || type == 15 || type == 17 ? type + 1 : -1;
  }
  const bool request = type == 128 || type == 130 || type == 133 || type == 135 || type == 139 || type == 144;
  return request ? type + 1 : -1;
}

WIREMILL_HD_INLINE int icmp_request_type(u8 protocol, int type) {
  int request = type - 1;
  if (protocol == protocol::icmp && type == 0) request = 8;
  if (protocol == protocol::icmp && type == 9) request = 10;
  return icmp_reply_type(protocol, request) == type ? request : -1;
}

/// Fills in what follows from an ICMP message's type and code.
WIREMILL_HD_INLINE void describe_icmp(u8 protocol, u16 type_and_code, Transport& out) {
  const u8 type = type_and_code >> 8;
  const int reply = icmp_reply_type(protocol, type);
  const int request = icmp_request_type(protocol, type);
  if (reply >= 0) out.role = Role::client;
  if (request >= 0) out.role = Role::server;
  out.one_way = out.role == Role::unknown;
  out.header_bytes = 8;
  out.window = type_and_code;
  out.ports =
      u32{type} << 16 | (out.one_way ? type_and_code & 0xffU : static_cast<u32>(larger(reply, request)));
}

/// Reads the header at the cursor. A packet counts as long as the part that names its flow was captured.
WIREMILL_HD_INLINE Skip read_transport(const HeaderCursor& cursor, const IpHeader& ip, Transport& out) {
  u32 size = cursor.true_bytes_left();
  const bool icmp = protocol::is_icmp(ip.protocol);
  const bool ports = ip.protocol == protocol::tcp || ip.protocol == protocol::udp ||
                     ip.protocol == protocol::sctp || ip.protocol == protocol::udp_lite;
  out.payload_bytes = size;
  if ((ip.traits & trait::later_fragment) != 0 || (!ports && !icmp)) return Skip::none;
  const u32 needed = ports ? 4 : 2;
  if (!cursor.has(needed)) return size < needed ? Skip::malformed : Skip::truncated;
  if (ports) out.ports = cursor.big32(0);
  if (ip.protocol == protocol::tcp) {
    read_tcp(cursor, out);
  } else if (icmp) {
    describe_icmp(ip.protocol, cursor.big16(0), out);
  } else if (ip.protocol == protocol::sctp) {
    read_sctp(cursor, out);
  } else {
    out.header_bytes = 8;
    // Bytes past UDP's own length are not payload. A first fragment's length lies beyond the packet.
    const u32 length = ip.protocol == protocol::udp && cursor.has(6) ? cursor.big16(4) : 0;
    if (length >= 8) size = smaller(size, length);
  }
  if (size < out.header_bytes) {
    out.header_bytes = static_cast<u8>(size);
    out.traits |= trait::incomplete_header;
  }
  out.payload_bytes = size - out.header_bytes;
  return Skip::none;
}

}  // namespace wiremill::packet
