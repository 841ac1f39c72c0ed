// What decoding keeps of a packet.
#pragma once

#include <array>
#include <string_view>

#include "core/portable.hpp"

namespace wiremill::packet {

namespace protocol {
inline constexpr u8 icmp = 1;
inline constexpr u8 ipv4 = 4;
inline constexpr u8 tcp = 6;
inline constexpr u8 udp = 17;
inline constexpr u8 ipv6 = 41;
inline constexpr u8 gre = 47;
inline constexpr u8 icmpv6 = 58;
inline constexpr u8 sctp = 132;
inline constexpr u8 udp_lite = 136;
WIREMILL_HD constexpr bool is_icmp(u8 number) { return number == icmp || number == icmpv6; }
}  // namespace protocol

namespace tcp {
inline constexpr u8 fin = 0x01;
inline constexpr u8 syn = 0x02;
inline constexpr u8 rst = 0x04;
inline constexpr u8 psh = 0x08;
inline constexpr u8 ack = 0x10;
}  // namespace tcp

/// Sixteen bytes in network order, held as two little-endian words. IPv4 is ::ffff:a.b.c.d.
struct Address {
  u64 front;
  u64 back;
};

/// The tags and the innermost tunnel that a packet passed through, in one word.
struct Path {
  static constexpr u64 vlan_bits = 0xffff'ffff;
  static constexpr u64 inner_vlan_bits = 0xffff;
  static constexpr u64 tunnel_bits = ~vlan_bits;

  u64 word = 0;

  /// The innermost tag.
  [[nodiscard]] WIREMILL_HD u16 vlan() const { return static_cast<u16>(word); }
  /// The outermost, if there are several.
  [[nodiscard]] WIREMILL_HD u16 outer_vlan() const { return static_cast<u16>(word >> 16); }
  [[nodiscard]] WIREMILL_HD u32 tunnel() const { return static_cast<u32>(word >> 32); }

  WIREMILL_HD void enter_vlan(u16 tag) {
    word = (word & tunnel_bits) | u64{outer_vlan() != 0 ? outer_vlan() : vlan()} << 16 | tag;
  }
  WIREMILL_HD void enter_tunnel(u32 id) { word = (word & vlan_bits) | u64{id} << 32; }
};

/// Names a conversation. Its two ends are sides 0 and 1, in an order that both directions agree on.
struct alignas(16) FlowKey {
  std::array<Address, 2> address;
  // Whole words, because keys are built, hashed and compared for every packet.
  u64 transport;  ///< Two ports, the protocol, the IP version and the interface.
  u64 path;       ///< A Path. It and the interface are zero unless the options ask for them.

  WIREMILL_HD_INLINE static u64 pack_transport(u32 both_ports, u8 protocol, u8 ip_version, u64 interface) {
    return both_ports | (protocol | u64{ip_version} << 8 | interface << 16) << 32;
  }

  /// For ICMP, the message type and its counterpart, or the type and code of a message that has none.
  [[nodiscard]] WIREMILL_HD u16 port(u8 side) const { return static_cast<u16>(transport >> 16 * side); }
  [[nodiscard]] WIREMILL_HD u8 protocol() const { return static_cast<u8>(transport >> 32); }
  [[nodiscard]] WIREMILL_HD u8 ip_version() const { return static_cast<u8>(transport >> 40); }
  [[nodiscard]] WIREMILL_HD u16 interface() const { return static_cast<u16>(transport >> 48); }

  /// The same ends as the other sides. No packet has this key.
  [[nodiscard]] WIREMILL_HD FlowKey turned() const {
    return {.address = {address[1], address[0]},
            .transport = pack_transport(port(1) | u32{port(0)} << 16, protocol(), ip_version(), interface()),
            .path = path};
  }

  WIREMILL_HD_INLINE bool operator==(const FlowKey& other) const {
    return ((address[0].front ^ other.address[0].front) | (address[0].back ^ other.address[0].back) |
            (address[1].front ^ other.address[1].front) | (address[1].back ^ other.address[1].back) |
            (transport ^ other.transport) | (path ^ other.path)) == 0;
  }

  [[nodiscard]] WIREMILL_HD_INLINE u64 hash(u64 seed) const {
    const u64 first = mix(address[0].front ^ seed ^ 0x8f1b'bcdc'c3a5'c85dU,
                          address[0].back ^ seed ^ 0xb492'b66f'be98'f273U);
    const u64 second = mix(address[1].front ^ seed ^ 0x9ae1'6a3b'2f90'404fU,
                           address[1].back ^ seed ^ 0xc949'd7c7'509e'6557U);
    const u64 rest = mix(path ^ seed ^ 0xd6e8'feb8'6659'fd93U, transport ^ seed ^ 0xa076'1d64'78bd'642fU);
    return mix(first ^ second ^ rest, 0x9e37'79b9'7f4a'7c15U);
  }

  [[nodiscard]] WIREMILL_HD bool is_icmp() const { return protocol::is_icmp(protocol()); }
};

/// What a packet proves about its sender.
enum class Role : u8 { unknown, client, server };

/// Why a packet is in no flow.
enum class Skip : u8 {
  none,
  not_ip,
  unsupported_link,
  encrypted_link,
  truncated,
  malformed,
  time_out_of_range,
  filtered
};

inline constexpr std::array<std::string_view, 8> skip_names{
    "",          "not_ip",    "unsupported_link",  "encrypted_link",
    "truncated", "malformed", "time_out_of_range", "filtered"};

namespace trait {
inline constexpr u8 tcp_header = 0x01;  ///< The flags and the window are real.
inline constexpr u8 incomplete_header = 0x02;
inline constexpr u8 fragment = 0x04;
inline constexpr u8 later_fragment = 0x08;
inline constexpr u8 sequenced = 0x10;  ///< The sequence number is real.
inline constexpr u8 noted = 0x20;      ///< The flow engine is to report which row takes the packet.
}  // namespace trait

/// What a packet contributes to its flow.
struct alignas(16) Observation {
  Nanoseconds time;
  u32 ip_bytes;  ///< Or another size, as DecodeOptions::measure says.
  u32 payload_bytes;
  u32 sequence;
  u16 window;  ///< For ICMP, type * 256 + code.
  u8 tcp_flags;
  u8 ttl;
  u8 header_bytes;  ///< Of the transport header.
  u8 side;          ///< The sender's.
  u8 traits;
  Role role;
  Skip skip;
  u8 rounds_held;  ///< For the flow engine.
  u16 payload_at;  ///< In the frame.

  [[nodiscard]] WIREMILL_HD bool has(u8 trait) const { return (traits & trait) != 0; }
};

struct Packet {
  FlowKey key;
  Observation observation;
};

static_assert(sizeof(Packet) == 80);

/// A frame's MAC addresses; zeros if its link has none.
struct alignas(4) LinkAddresses {
  std::array<u8, 6> source;
  std::array<u8, 6> destination;
};

/// A packet's share of a fragmented datagram.
struct Share {
  u64 datagram = 0;  ///< Zero if there is none.
  /// Where in the datagram a first fragment ends, or a later one starts.
  u32 border = 0;
};

struct Datagrams {
  Share own;
  Share carrier;  ///< A tunnel's datagram, of which this packet is the first fragment.

  [[nodiscard]] WIREMILL_HD bool any() const { return (own.datagram | carrier.datagram) != 0; }
};

}  // namespace wiremill::packet
