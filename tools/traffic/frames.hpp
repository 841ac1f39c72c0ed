// Builds packets from the inside out. Checksums are left zero.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "core/portable.hpp"

namespace wiremill::traffic {

using Bytes = std::string;

/// Pairs of hex digits; spaces are ignored.
Bytes hex(std::string_view digits);
Bytes big16(std::size_t value);
Bytes big32(std::size_t value);
Bytes zeros(std::size_t count);

struct Tcp {
  u16 source_port = 0;
  u16 destination_port = 0;
  u8 flags = 0;
  u32 sequence = 0;
  u32 acknowledged = 0;
  u16 window = 65535;
  u8 option_words = 0;
};

Bytes tcp(const Tcp& header, const Bytes& payload = {});
Bytes udp(u16 source_port, u16 destination_port, const Bytes& payload = {});
Bytes icmp(u8 type, u8 code, const Bytes& payload = {});

struct Ip {
  /// Both IPv4 or both IPv6, which sets the version.
  std::string source;
  std::string destination;
  u8 protocol = 0;
  u8 ttl = 64;
  u16 fragment_id = 0;
  u16 fragment_offset = 0;  ///< In bytes.
  bool more_fragments = false;
};

Bytes ip(const Ip& header, const Bytes& body);

/// The EtherType for an IP packet.
Bytes type_of(const Bytes& ip_packet);

/// `typed_body` starts with its EtherType.
Bytes ethernet_with(const Bytes& typed_body);
Bytes ethernet(const Bytes& ip_packet);

/// A whole Ethernet frame that carries `inner_frame` between two fixed tunnel ends.
Bytes vxlan(u32 network, const Bytes& inner_frame);

}  // namespace wiremill::traffic
