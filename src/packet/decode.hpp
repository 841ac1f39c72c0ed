// From a frame to a Packet.
#pragma once

#include "packet/frame.hpp"
#include "packet/ip.hpp"
#include "packet/link.hpp"
#include "packet/packet.hpp"
#include "packet/transport.hpp"
#include "packet/tunnel.hpp"

namespace wiremill::packet {

/// Headers that lie deeper in a frame are treated as not captured. This also bounds every loop over them.
inline constexpr u32 max_header_depth = 2048;

struct DecodeOptions {
  bool open_tunnels = true;
  bool key_by_vlan = false;
  bool key_by_tunnel = false;
  bool key_by_interface = false;
};

namespace detail {

/// The part of a key that says where the packet was seen.
WIREMILL_HD_INLINE void set_scope(const Frame& frame, const Path& path, DecodeOptions options, FlowKey& key) {
  key.interface = options.key_by_interface ? frame.interface : 0;
  key.vlan = options.key_by_vlan ? path.vlan : 0;
  key.outer_vlan = options.key_by_vlan ? path.outer_vlan : 0;
  key.tunnel = options.key_by_tunnel ? path.tunnel : 0;
}

WIREMILL_HD_INLINE void describe(const IpHeader& ip, const Transport& transport, Nanoseconds time,
                                 Packet& out) {
  // The direction is close to random, so a branch on it would be mispredicted.
  const u128 source = static_cast<u128>(ip.source.front) << 64 | ip.source.back;
  const u128 destination = static_cast<u128>(ip.destination.front) << 64 | ip.destination.back;
  const u8 later = static_cast<u8>(source > destination) |
                   (static_cast<u8>(source == destination) &
                    static_cast<u8>(transport.source_port > transport.destination_port));
  const u8 side = transport.one_way ? 0 : later;
  out.key.address[side] = ip.source;
  out.key.address[side ^ 1] = ip.destination;
  out.key.port[side] = transport.source_port;
  out.key.port[side ^ 1] = transport.destination_port;
  out.key.protocol = ip.protocol;
  out.key.ip_version = ip.version;
  out.observation = {.time = time,
                     .ip_bytes = ip.total_bytes,
                     .payload_bytes = transport.payload_bytes,
                     .sequence = transport.sequence,
                     .window = transport.window,
                     .tcp_flags = transport.tcp_flags,
                     .ttl = ip.ttl,
                     .header_bytes = transport.header_bytes,
                     .side = side,
                     .traits = static_cast<u8>(ip.traits | transport.traits),
                     .role = transport.role,
                     .skip = Skip::none,
                     .rounds_held = 0};
}

/// The same for every fragment of a datagram. `key` supplies the scope.
WIREMILL_HD_INLINE u64 datagram_of(const IpHeader& ip, FlowKey key) {
  key.address = {ip.source, ip.destination};
  key.port = {static_cast<u16>(ip.fragment_id), static_cast<u16>(ip.fragment_id >> 16)};
  key.protocol = 0;
  return key.hash(0) | 1;
}

/// A tunnel's first fragment holds only the start of the inner packet; its later fragments bring the rest.
WIREMILL_HD_INLINE void leave_out_later_fragments(u32 missing_bytes, Observation& observation) {
  missing_bytes = smaller(missing_bytes, observation.payload_bytes);
  observation.ip_bytes -= missing_bytes;
  observation.payload_bytes -= missing_bytes;
  observation.traits |= trait::fragment;
}

}  // namespace detail

/// Describes the innermost IP packet of the frame that starts at `bytes`. A tunnel that holds no readable IP
/// packet counts as itself. If the frame is skipped, only out.observation.skip is set.
WIREMILL_HD_INLINE Datagrams decode(const u8* bytes, const Frame& frame, DecodeOptions options, Packet& out) {
  Datagrams datagrams;
  if (frame.time == no_time) {
    out.observation.skip = Skip::time_out_of_range;
    return datagrams;
  }
  HeaderCursor cursor{.bytes = bytes,
                      .at = 0,
                      .captured_end = smaller(frame.captured_bytes, max_header_depth),
                      .true_end = frame.wire_bytes};
  Layer layer = layer_of_link(frame.link);
  Path path;
  u32 carrier_end = 0;
  for (bool outermost = true;; outermost = false) {
    IpHeader ip;
    Transport transport;
    Skip skip = find_ip(cursor, layer, path);
    if (skip == Skip::none) skip = read_ip(cursor, ip);
    if (skip == Skip::none) skip = read_transport(cursor, ip, transport);
    if (skip != Skip::none) {
      if (outermost) out.observation.skip = skip;
      return datagrams;
    }
    detail::describe(ip, transport, frame.time, out);
    detail::set_scope(frame, path, options, out.key);
    if (datagrams.own != 0) datagrams = {.own = 0, .carrier = datagrams.own};
    if (datagrams.carrier != 0) {
      detail::leave_out_later_fragments(larger(cursor.true_end, carrier_end) - carrier_end, out.observation);
    }
    if (ip.traits != 0) {
      datagrams.own = detail::datagram_of(ip, out.key);
      carrier_end = cursor.true_end;
    }
    if (!options.open_tunnels || (ip.traits & trait::later_fragment) != 0) return datagrams;
    layer = open_tunnel(cursor, ip.protocol, transport.source_port, transport.destination_port, path);
    if (layer == Layer::other) return datagrams;
  }
}

}  // namespace wiremill::packet
