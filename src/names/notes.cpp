#include "names/notes.hpp"

#include <utility>

#include "names/bytes.hpp"
#include "names/dns.hpp"
#include "names/http.hpp"
#include "names/quic.hpp"
#include "names/reassembly.hpp"
#include "names/tls.hpp"

namespace wiremill::names {
namespace {

/// The bulk of all traffic does. Of such a packet, only DNS and the start of a ClientHello are read.
bool goes_to_a_client(u16 source, u16 destination) { return all_of(source < 1024, destination >= 1024); }

/// Takes a payload's first bytes, as a little-endian word.
bool starts_tls_data(u64 start) { return (start & 0xfc'ffff) == 0x0317; }

/// A packet with a payload.
struct Sent {
  std::string_view payload;
  u64 record;
  u64 sender;
  u32 sequence;
  u16 source_port;
  u16 destination_port;
  bool is_cut;

  [[nodiscard]] bool is_from_a_service() const { return goes_to_a_client(source_port, destination_port); }
};

void add_finding(Notes& notes, const Sent& sent, const std::optional<Finding>& finding) {
  if (finding) notes.findings->add(sent.record, *finding);
}

void add_piece(Notes& notes, const Sent& sent, Piece::Role role, Protocol protocol, u32 sequence,
               std::string_view bytes, std::string_view id = {}) {
  if (!id.empty()) notes.bytes += id;
  notes.pieces.emplace_back() = {.record = sent.record,
                                 .sequence = sequence,
                                 .offset = static_cast<u32>(notes.bytes.size()),
                                 .size = static_cast<u32>(bytes.size()),
                                 .id_size = static_cast<u8>(id.size()),
                                 .role = role,
                                 .protocol = protocol};
  notes.bytes += bytes;
  notes.senders.push_back(role == Piece::Role::opens ? sent.sender | opens_bit : sent.sender & ~opens_bit);
}

/// False for most frames that reveal nothing: TCP without a payload, downloads and TLS data. Its few branches
/// go the same way for nearly every frame, which decoding's do not.
bool may_matter(const u8* bytes, const packet::Frame& frame) {
  constexpr u32 ip_at = 14;
  constexpr u32 tcp_at = ip_at + packet::fixed_ip_bytes<4>;
  const packet::HeaderCursor at = packet::start_of(bytes, frame);
  if (frame.link != packet::Link::ethernet || !at.has(tcp_at + 14) || at.big32(12) >> 8 != 0x0800'45)
    return true;
  const u32 payload_at = tcp_at + (at.byte(tcp_at + 12) >> 4) * 4U;
  const bool is_empty = payload_at == ip_at + at.big16(ip_at + 2);
  // If the payload is shorter, these are other bytes, and then they are not asked.
  const auto start = at.little<u64>(smaller(payload_at, at.captured_end - 8));
  const u16 source = at.big16(tcp_at);
  const bool starts_hello = (start & 0xff00'0000'ffff) == 0x0100'0000'0316;
  const bool is_download =
      all_of(goes_to_a_client(source, at.big16(tcp_at + 2)), source != dns_port, !starts_hello);
  const bool is_dull = all_of(payload_at + 8 <= at.captured_end, any_of(is_download, starts_tls_data(start)));
  return !all_of(at.byte(ip_at + 9) == packet::protocol::tcp, any_of(is_empty, is_dull));
}

void note_segment(Notes& notes, const Sent& sent) {
  const bool tls = may_start_tls(sent.payload);
  if (tls || (!sent.is_from_a_service() && may_start_http(sent.payload))) {
    const Protocol protocol = tls ? Protocol::tls : Protocol::http;
    const Parsed parsed = parse(protocol, sent.payload);
    if (parsed.wants_more && !sent.is_cut) {
      add_piece(notes, sent, Piece::Role::opens, protocol, sent.sequence, sent.payload);
      return;
    }
    if (parsed.finding) {
      add_finding(notes, sent, parsed.finding);
      return;
    }
  }
  if (sent.source_port == dns_port || sent.destination_port == dns_port) {
    // A message follows its length, unless that was sent apart. Its count of questions tells it from the
    // middle of a long one.
    for (const std::size_t at : {2, 0}) {
      if (sent.payload.size() < at + 6 || ByteReader(sent.payload.substr(at + 4)).number(2) != 1) continue;
      add_finding(notes, sent, parse_dns(sent.payload.substr(at)));
      return;
    }
  } else if (!sent.is_cut && !sent.is_from_a_service()) {
    add_piece(notes, sent, Piece::Role::continues, {}, sent.sequence, sent.payload);
  }
}

void note_datagram(Notes& notes, const Sent& sent) {
  if (is_dns_port(sent.source_port) || is_dns_port(sent.destination_port)) {
    add_finding(notes, sent, parse_dns(sent.payload));
    return;
  }
  const std::optional<std::string_view> id =
      sent.is_from_a_service() ? std::nullopt : initial_destination(sent.payload);
  if (!id) return;
  const auto frames = open_initials(sent.payload, *id);
  if (!frames) {
    add_piece(notes, sent, Piece::Role::sealed, Protocol::quic, 0, sent.payload);
    return;
  }
  Reassembly own;
  for (const CryptoFrame& frame : *frames) own.add(frame.offset, frame.bytes);
  if (const Parsed parsed = parse(Protocol::quic, own.start()); !parsed.wants_more) {
    add_finding(notes, sent, parsed.finding);
    return;
  }
  for (const CryptoFrame& frame : *frames) {
    if (frame.offset >= Reassembly::max_bytes) continue;
    add_piece(notes, sent, Piece::Role::opens, Protocol::quic, static_cast<u32>(frame.offset), frame.bytes,
              *id);
  }
}

}  // namespace

Parsed parse(Protocol protocol, std::string_view start) {
  if (protocol == Protocol::quic) return parse_client_hello(start, 'q');
  return protocol == Protocol::tls ? parse_tls_records(start) : parse_http_request(start);
}

void take_notes(const capture::Part& part, const packet::DecodeOptions& options, u64 seed, Notes& notes) {
  notes.end_record = part.first_record + part.frames.size();
  // Room for what is usual, in two allocations.
  notes.findings = std::make_shared<Findings>();
  notes.findings->items.reserve(part.frames.size() / 16);
  notes.findings->text.reserve(3 * part.frames.size());
  notes.pieces.clear();
  notes.senders.clear();
  notes.bytes.clear();
  thread_local std::vector<u32> chosen;
  chosen.resize(part.frames.size());
  u32* chosen_end = chosen.data();
  for (u32 index = 0; const packet::Frame& frame : part.frames) {
    *chosen_end = index++;
    chosen_end += static_cast<int>(may_matter(part.bytes + frame.offset, frame));
  }
  for (const u32 index : std::span(chosen.data(), chosen_end)) {
    const packet::Frame& frame = part.frames[index];
    const u8* bytes = part.bytes + frame.offset;
    packet::decode(
        bytes, frame, options,
        [&](const packet::Packet& packet, packet::Datagrams) __attribute__((always_inline)) {
          const auto& [key, seen] = packet;
          if (seen.payload_bytes == 0 || seen.payload_at >= frame.captured_bytes ||
              seen.has(packet::trait::later_fragment))
            return;
          const u32 size = smaller(seen.payload_bytes, frame.captured_bytes - seen.payload_at);
          const Sent sent{.payload = {reinterpret_cast<const char*>(bytes) + seen.payload_at, size},
                          .record = part.first_record + index,
                          .sender = key.hash(seed),
                          .sequence = seen.sequence + ((seen.tcp_flags & packet::tcp::syn) != 0 ? 1 : 0),
                          .source_port = key.port(0),
                          .destination_port = key.port(1),
                          .is_cut = size < seen.payload_bytes};
          if (seen.has(packet::trait::sequenced)) note_segment(notes, sent);
          if (key.protocol() == packet::protocol::udp) note_datagram(notes, sent);
        },
        packet::Sides::as_sent);
  }
}

}  // namespace wiremill::names
