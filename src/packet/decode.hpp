// From a frame to a Packet.
#pragma once

#include "packet/frame.hpp"
#include "packet/ip.hpp"
#include "packet/link.hpp"
#include "packet/packet.hpp"
#include "packet/plain.hpp"
#include "packet/transport.hpp"
#include "packet/tunnel.hpp"

namespace wiremill::packet {

/// Headers that lie deeper in a frame are treated as not captured. This also bounds every loop over them.
inline constexpr u32 max_header_depth = 2048;

inline constexpr u8 usual_tunnels =
    tunnel_set(Tunnel::ip, Tunnel::gre, Tunnel::vxlan, Tunnel::geneve, Tunnel::gtp_user);

/// What a packet's size is.
enum class Measure : u8 { wire, ip, transport, payload };

/// Whose ports enter the key, besides TCP's and UDP's. ICMP's types count as its ports.
enum class KeyedPorts : u8 { all, not_icmp, no_others };

struct DecodeOptions {
  /// The tunnel_set to look inside.
  u8 tunnels = usual_tunnels;
  /// Whether a Path holds its tunnel's kind in place of the identifier.
  bool tunnels_by_kind = false;
  /// Whether a packet's protocol is what follows IPsec's authentication header, or that header.
  bool past_authentication = true;
  Measure measure = Measure::ip;
  KeyedPorts ports = KeyedPorts::all;
  /// Masks for the parts of a packet's Path and of its interface number that enter its key.
  u64 keyed_path = 0;
  u64 keyed_interface = 0;
};

/// Whether a key's sides are in the order that both directions agree on, or the sender is side 0.
enum class Sides : u8 { agreed, as_sent };

WIREMILL_HD_INLINE HeaderCursor start_of(const u8* bytes, const Frame& frame) {
  return {.bytes = bytes,
          .at = 0,
          .captured_end = smaller(frame.captured_bytes, max_header_depth),
          .true_end = frame.wire_bytes};
}

namespace detail {

WIREMILL_HD_INLINE void describe(const Frame& frame, Path path, const IpHeader& ip,
                                 const Transport& transport, u32 transport_at, const DecodeOptions& options,
                                 Sides sides, Packet& out) {
  // The direction is close to random, so the ends are swapped without a branch.
  const Address from = ip.source();
  const Address to = ip.destination();
  const u32 turned_ports = std::rotl(transport.ports, 16);
  const bool later_back =
      any_of(from.back > to.back, all_of(from.back == to.back, transport.ports > turned_ports));
  const bool later = from.front != to.front ? from.front > to.front : later_back;
  const auto side = static_cast<u8>(sides == Sides::agreed && all_of(later, !transport.one_way));
  const u64 swap = -u64{side};
  const Address change{.front = (from.front ^ to.front) & swap, .back = (from.back ^ to.back) & swap};
  const auto ports = static_cast<u32>(turned_ports ^ ((turned_ports ^ transport.ports) & swap));
  out.key = {.address = {Address{.front = from.front ^ change.front, .back = from.back ^ change.back},
                         Address{.front = to.front ^ change.front, .back = to.back ^ change.back}},
             .transport = FlowKey::pack_transport(ports, ip.protocol, ip.version,
                                                  frame.interface & options.keyed_interface),
             .path = path.word & options.keyed_path};
  out.observation = {.time = frame.time,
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
                     .rounds_held = 0,
                     .payload_at = static_cast<u16>(transport_at + transport.header_bytes)};
}

WIREMILL_HD_INLINE void apply_measure(Measure measure, const Frame& frame, Observation& observation) {
  if (measure == Measure::ip) return;
  observation.ip_bytes =
      measure == Measure::wire
          ? smaller(frame.wire_bytes, max_ip_bytes)
          : observation.payload_bytes + (measure == Measure::transport ? observation.header_bytes : 0);
}

WIREMILL_HD_INLINE void drop_unkeyed_ports(KeyedPorts keyed, u8 protocol, Transport& transport) {
  if (keyed == KeyedPorts::all || protocol == protocol::tcp || protocol == protocol::udp) return;
  if (keyed == KeyedPorts::not_icmp && (protocol == protocol::sctp || protocol == protocol::udp_lite)) return;
  transport.ports = 0;
  transport.one_way = false;
}

/// The same for every fragment of a datagram. `key` says where the packet was seen.
WIREMILL_HD_INLINE u64 datagram_of(const IpHeader& ip, FlowKey key) {
  key.address = {ip.source(), ip.destination()};
  key.transport = FlowKey::pack_transport(ip.fragment_id, 0, ip.version, key.interface());
  return key.hash(0) | 1;
}

/// A tunnel's first fragment holds only the start of the inner packet; its later fragments bring the rest.
WIREMILL_HD_INLINE void leave_out_later_fragments(u32 missing_bytes, Observation& observation) {
  missing_bytes = smaller(missing_bytes, observation.payload_bytes);
  observation.ip_bytes -= missing_bytes;
  observation.payload_bytes -= missing_bytes;
  observation.traits |= trait::fragment;
}

/// Moves the cursor to the IP header inside, if the packet is of a tunnel that is to be opened.
WIREMILL_HD_INLINE bool enter_tunnel(HeaderCursor& cursor, const IpHeader& ip, const Transport& transport,
                                     const DecodeOptions& options, Path& path) {
  const Tunnel tunnel = tunnel_of(ip.protocol, transport.ports >> 16, transport.ports & 0xffff);
  if ((options.tunnels & tunnel_set(tunnel)) == 0 || (ip.traits & trait::later_fragment) != 0) return false;
  const Layer inner = open_tunnel(cursor, tunnel, path);
  if (options.tunnels_by_kind && tunnel != Tunnel::ip) path.enter_tunnel(static_cast<u32>(tunnel));
  return inner != Layer::other && find_ip(cursor, inner, path) == Skip::none;
}

/// Handles every packet, from a cursor on its outermost IP header. Not inlined, so that its many variables do
/// not crowd the plain path's registers.
WIREMILL_HD __attribute__((noinline)) inline Datagrams decode_layers(HeaderCursor cursor, const Frame& frame,
                                                                     Path path, const DecodeOptions& options,
                                                                     Sides sides, Packet& out) {
  Datagrams datagrams;
  u32 carrier_end = 0;
  for (bool outermost = true;; outermost = false) {
    IpHeader ip;
    Transport transport;
    Skip skip = read_ip(cursor, options.past_authentication, ip);
    if (skip == Skip::none) skip = read_transport(cursor, ip, transport);
    if (skip != Skip::none) {
      if (outermost) out.observation.skip = skip;
      return datagrams;
    }

    drop_unkeyed_ports(options.ports, ip.protocol, transport);
    describe(frame, path, ip, transport, cursor.at, options, sides, out);
    if (datagrams.own.datagram != 0) datagrams = {.own = {}, .carrier = datagrams.own};
    if (datagrams.carrier.datagram != 0) {
      leave_out_later_fragments(larger(cursor.true_end, carrier_end) - carrier_end, out.observation);
    }
    if (ip.traits != 0) {
      datagrams.own = {.datagram = datagram_of(ip, out.key),
                       .border = ip.fragment_offset != 0 ? ip.fragment_offset : cursor.true_bytes_left()};
      carrier_end = cursor.true_end;
    }
    if (!enter_tunnel(cursor, ip, transport, options, path)) return datagrams;
  }
}

/// The same steps as in decode_layers. Knowing that the packet is plain, the compiler drops most of them.
template <int Version, class Keep>
WIREMILL_HD_INLINE bool decode_if_plain(HeaderCursor cursor, const Frame& frame, const Path& path,
                                        const DecodeOptions& options, Sides sides, Keep& keep) {
  if (!is_plain<Version>(cursor)) return false;
  IpHeader ip;
  Transport transport;
  Packet packet{};
  ip.version = Version;
  if (read_fixed_ip(cursor, ip) != Skip::none) return false;
  // True already, but the compiler has to be told.
  ip.traits = 0;
  if (ip.protocol != protocol::tcp) ip.protocol = protocol::udp;
  if (read_transport(cursor, ip, transport) != Skip::none) return false;
  describe(frame, path, ip, transport, cursor.at, options, sides, packet);
  apply_measure(options.measure, frame, packet.observation);
  keep(packet, Datagrams{});
  return true;
}

}  // namespace detail

/// Describes the innermost IP packet of the frame that starts at `bytes`, and calls keep(packet, datagrams)
/// once. A tunnel that holds no readable IP packet counts as itself. If the frame is skipped, only the
/// reason is set.
template <class Keep>
WIREMILL_HD_INLINE void decode(const u8* bytes, const Frame& frame, const DecodeOptions& options, Keep keep,
                               Sides sides = Sides::agreed) {
  HeaderCursor cursor = start_of(bytes, frame);
  Path path;
  const Skip timeless = frame.link == Link::filtered ? Skip::filtered : Skip::time_out_of_range;
  const Skip skip = frame.time == no_time ? timeless : find_ip(cursor, layer_of_link(frame.link), path);
  if (skip == Skip::none && (detail::decode_if_plain<4>(cursor, frame, path, options, sides, keep) ||
                             detail::decode_if_plain<6>(cursor, frame, path, options, sides, keep))) {
    return;
  }
  Packet packet{};
  packet.observation.skip = skip;
  const Datagrams datagrams =
      skip == Skip::none ? detail::decode_layers(cursor, frame, path, options, sides, packet) : Datagrams{};
  if (skip == Skip::none) detail::apply_measure(options.measure, frame, packet.observation);
  keep(packet, datagrams);
}

}  // namespace wiremill::packet
