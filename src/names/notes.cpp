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

/// A packet with a payload.
struct Sent {
  std::string_view payload;
  u64 record;
  const packet::FlowKey& key;
  u8 side;
  u64 seed;
  u32 sequence;
  u16 source_port;
  u16 destination_port;
  bool is_cut;

  /// The bulk of all traffic, which no client sends. Only a message that starts in such a packet is read.
  [[nodiscard]] bool is_from_a_service() const { return source_port < 1024 && destination_port >= 1024; }
  [[nodiscard]] bool is_dns() const { return is_dns_port(source_port) || is_dns_port(destination_port); }
};

void add_finding(Notes& notes, const Sent& sent, std::optional<Finding> finding) {
  if (!finding) return;
  finding->record = sent.record;
  notes.findings.push_back(std::move(*finding));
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
  notes.senders.push_back(sent.key.hash(sent.seed) ^ sent.side);
}

void note_segment(Notes& notes, const Sent& sent) {
  constexpr std::string_view one_question_and_no_answer{"\0\1\0\0\0\0", 6};
  constexpr std::string_view tls_data = "\x17\x03\x03";
  const bool tls = may_start_tls(sent.payload);
  if (tls || may_start_http(sent.payload)) {
    const Protocol protocol = tls ? Protocol::tls : Protocol::http;
    Parsed parsed = parse(protocol, sent.payload);
    if (parsed.wants_more && !sent.is_cut) {
      add_piece(notes, sent, Piece::Role::opens, protocol, sent.sequence, sent.payload);
      return;
    }
    if (parsed.finding) {
      add_finding(notes, sent, std::move(parsed.finding));
      return;
    }
  }
  if (sent.is_dns() && sent.payload.size() > 2) {
    // Only a message that its length prefix fits can be told from the middle of a long one. Some clients send
    // the prefix apart, and then the query must look like a plain one.
    ByteReader message(sent.payload);
    if (message.number(2) == message.rest().size()) {
      add_finding(notes, sent, parse_dns(message.rest()));
    } else if (message.number(1) <= 1 && message.take(7).ends_with(one_question_and_no_answer)) {
      add_finding(notes, sent, parse_dns(sent.payload));
    }
  } else if (!sent.is_cut && !sent.is_from_a_service() && !sent.payload.starts_with(tls_data)) {
    add_piece(notes, sent, Piece::Role::continues, {}, sent.sequence, sent.payload);
  }
}

void note_datagram(Notes& notes, const Sent& sent) {
  if (sent.is_dns()) {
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
  if (Parsed parsed = parse(Protocol::quic, own.start()); !parsed.wants_more) {
    add_finding(notes, sent, std::move(parsed.finding));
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
  notes.findings.clear();
  notes.pieces.clear();
  notes.senders.clear();
  notes.bytes.clear();
  for (u64 record = part.first_record; const packet::Frame& frame : part.frames) {
    const u8* bytes = part.bytes + frame.offset;
    packet::decode(bytes, frame, options,
                   [&](const packet::Packet& packet, packet::Datagrams) __attribute__((always_inline)) {
                     const auto& [key, seen] = packet;
                     if (seen.payload_bytes == 0 || seen.payload_at >= frame.captured_bytes ||
                         seen.has(packet::trait::later_fragment))
                       return;
                     const u32 size = smaller(seen.payload_bytes, frame.captured_bytes - seen.payload_at);
                     const Sent sent{
                         .payload = {reinterpret_cast<const char*>(bytes) + seen.payload_at, size},
                         .record = record,
                         .key = key,
                         .side = seen.side,
                         .seed = seed,
                         .sequence = seen.sequence + ((seen.tcp_flags & packet::tcp::syn) != 0 ? 1 : 0),
                         .source_port = key.port(seen.side),
                         .destination_port = key.port(seen.side ^ 1),
                         .is_cut = size < seen.payload_bytes};
                     if (seen.has(packet::trait::sequenced)) note_segment(notes, sent);
                     if (key.protocol() == packet::protocol::udp) note_datagram(notes, sent);
                   });
    ++record;
  }
}

}  // namespace wiremill::names
