#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "packet/decode.hpp"

namespace wiremill::scanning {

/// Why bytes of a capture were not scanned.
enum class Loss : u8 {
  not_captured,
  missing_from_stream,
  missing_fragments,
  other_protocol,
  not_decoded,
  after_payload
};

inline constexpr std::array<std::string_view, 6> loss_names{"not_captured",      "missing_from_stream",
                                                            "missing_fragments", "other_protocol",
                                                            "not_decoded",       "after_payload"};

struct Tally {
  std::array<u64, loss_names.size()> lost{};
  u64 resent = 0;
  u64 streams_forgotten = 0;

  void lose(Loss loss, u64 bytes) { lost[static_cast<u8>(loss)] += bytes; }

  void add(const Tally& other) {
    for (std::size_t loss = 0; loss < lost.size(); ++loss) lost[loss] += other.lost[loss];
    resent += other.resent;
    streams_forgotten += other.streams_forgotten;
  }
};

/// Payload bytes that one packet brought.
struct Stretch {
  const u8* bytes;
  u32 captured;
  /// As sent, so at least `captured`.
  u32 length;
  Nanoseconds time;
  u64 record;

  [[nodiscard]] Stretch cut(u32 from, u32 to) const {
    const u32 first = smaller(from, captured);
    return {.bytes = bytes + first,
            .captured = smaller(to, captured) - first,
            .length = to - from,
            .time = time,
            .record = record};
  }
};

/// Streams are spread over this many partitions, whatever the number of threads.
inline constexpr u32 stream_partitions = 64;

/// A TCP segment or a UDP datagram. The sender is the key's side 0.
struct Segment {
  packet::FlowKey key;
  Stretch payload;
  u32 sequence;
  u8 tcp_flags;
  u8 partition;
};

/// Some routers count Ethernet's padding into IP's length, though not into PPPoE's. Taken for payload, it
/// would hide the bytes that really follow in the stream.
inline u32 padding_in_payload(const u8* bytes, const packet::Frame& frame, const packet::Observation& seen) {
  constexpr u32 padded_ip_bytes = 46;
  constexpr u32 before_ip = 10;  // The EtherType, PPPoE's header, and PPP's protocol.
  const u32 ip_end = seen.payload_at + seen.payload_bytes;
  if (seen.ip_bytes != padded_ip_bytes || ip_end < padded_ip_bytes + before_ip ||
      seen.payload_at > frame.captured_bytes)
    return 0;
  const packet::HeaderCursor pppoe{
      .bytes = bytes, .at = ip_end - padded_ip_bytes - before_ip, .captured_end = 0, .true_end = 0};
  const u32 padding = padded_ip_bytes + 2 - pppoe.big16(6);
  return pppoe.big16(0) == 0x8864 && padding <= seen.payload_bytes ? padding : 0;
}

/// Adds none if the packet has no part in any stream. What it brought is then in the tally.
__attribute__((always_inline)) inline void add_segment(const packet::Packet& packet, const u8* bytes,
                                                       const packet::Frame& frame, u64 record,
                                                       std::vector<Segment>& segments, Tally& tally) {
  const auto& [key, seen] = packet;
  if (seen.skip != packet::Skip::none) {
    tally.lose(Loss::not_decoded, frame.wire_bytes);
    return;
  }
  // Ethernet's padding and checksum.
  constexpr u32 most_padding = 30;
  if (const u32 end = seen.payload_at + seen.payload_bytes; frame.wire_bytes > end + most_padding)
    tally.lose(Loss::after_payload, frame.wire_bytes - end);
  if (seen.payload_bytes == 0 &&
      (seen.tcp_flags & (packet::tcp::syn | packet::tcp::fin | packet::tcp::rst)) == 0)
    return;
  if (key.protocol() != packet::protocol::udp && !seen.has(packet::trait::sequenced)) {
    tally.lose(key.protocol() == packet::protocol::tcp ? Loss::not_decoded : Loss::other_protocol,
               seen.payload_bytes);
    return;
  }
  const u32 payload_at = smaller<u32>(seen.payload_at, frame.captured_bytes);
  const u32 length = seen.payload_bytes - padding_in_payload(bytes, frame, seen);
  // Field by field: a copy of the whole would wait for the narrow stores that made it.
  Segment& segment = segments.emplace_back();
  for (const int side : {0, 1}) {
    segment.key.address[side].front = key.address[side].front;
    segment.key.address[side].back = key.address[side].back;
  }
  segment.key.transport = key.transport;
  segment.key.path = key.path;
  segment.payload = {.bytes = bytes + payload_at,
                     .captured = smaller(length, frame.captured_bytes - payload_at),
                     .length = length,
                     .time = frame.time,
                     .record = record};
  segment.sequence = seen.sequence;
  segment.tcp_flags = seen.tcp_flags;
  // A fixed seed, because memory is shared out by partition, and results must not vary.
  segment.partition = static_cast<u8>(key.hash(0) % stream_partitions);
}

}  // namespace wiremill::scanning
