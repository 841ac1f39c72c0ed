#include "packet/decode.hpp"

#include <cstring>
#include <random>

#include "packet/trim.hpp"
#include "support/flow_run.hpp"

namespace wiremill::test {
namespace {

using packet::Link;
namespace protocol = packet::protocol;

/// A name, a link type and a frame.
using Wrapped = std::tuple<std::string, Link, Bytes>;

Bytes inner(bool v6 = false) {
  return ip({.source = v6 ? "2001:db8::1" : "10.0.0.1",
             .destination = v6 ? "2001:db8::2" : "10.0.0.2",
             .protocol = protocol::tcp},
            tcp({.source_port = 40000, .destination_port = 443, .flags = packet::tcp::syn, .option_words = 2},
                zeros(100)));
}

Bytes outer(u8 protocol, const Bytes& body, bool v6 = false) {
  return ethernet(ip({.source = v6 ? "fd00::1" : "192.0.2.1",
                      .destination = v6 ? "fd00::2" : "192.0.2.2",
                      .protocol = protocol},
                     body));
}

Bytes over_udp(u16 port, const Bytes& body) { return outer(protocol::udp, udp(50000, port, body)); }

/// Every way of carrying an IP packet.
std::vector<Wrapped> wrappings_of(const Bytes& packet) {
  const Bytes typed = type_of(packet) + packet;
  const Bytes snap = hex("aaaa03 000000") + typed;
  const Bytes ppp = hex(packet[0] >> 4 == 6 ? "0057" : "0021") + packet;
  const Bytes frame = ethernet(packet);
  const Bytes wifi = hex("0801") + zeros(22) + snap;
  return {
      {"Ethernet", Link::ethernet, frame},
      {"padding", Link::ethernet, frame + zeros(12)},
      {"three VLAN tags", Link::ethernet, ethernet_with(hex("88a8 0001 9100 0002 8100 0003") + typed)},
      {"LLC and SNAP", Link::ethernet, ethernet_with(big16(snap.size()) + snap)},
      {"MPLS", Link::ethernet, ethernet_with(hex("8847 000010ff 000021ff") + packet)},
      {"pseudowire", Link::ethernet, ethernet_with(hex("8847 000021ff 00000000") + frame)},
      {"pseudowire without control word", Link::ethernet, ethernet_with(hex("8847 000021ff") + frame)},
      {"PPPoE", Link::ethernet, ethernet_with(hex("8864 1100 0001") + big16(ppp.size()) + ppp)},
      {"Linux cooked", Link::linux_cooked, zeros(14) + typed},
      {"Linux cooked 2", Link::linux_cooked2, type_of(packet) + zeros(18) + packet},
      {"raw", Link::raw, packet},
      {"null", Link::null, hex("1e000000") + packet},
      {"loop", Link::loop, hex("00000002") + packet},
      {"PPP", Link::ppp, hex("ff03") + ppp},
      {"compressed PPP", Link::ppp, ppp.substr(1)},
      {"Cisco HDLC", Link::cisco_hdlc, hex("0f00") + typed},
      {"802.11", Link::wifi, wifi},
      {"802.11 with four addresses, QoS and HT", Link::wifi, hex("8883") + zeros(34) + snap},
      {"802.11 aggregate", Link::wifi, hex("8801") + zeros(22) + hex("8000") + zeros(14) + snap},
      {"radiotap", Link::radiotap, hex("0000 0800 00000000") + wifi},
      {"radiotap with padding", Link::radiotap,
       hex("0000 1900 03000080 00000000") + zeros(12) + hex("20") + hex("8801") + zeros(26) + snap},
      {"PPI", Link::ppi, hex("0000 0800 69000000") + wifi},
      {"IP in IPv4", Link::ethernet, outer(packet[0] >> 4 == 6 ? protocol::ipv6 : protocol::ipv4, packet)},
      {"IP in IPv6 with extensions", Link::ethernet,
       outer(0, hex("3c00") + zeros(6) + hex("0401") + zeros(14) + packet, true)},
      {"GRE with every field", Link::ethernet,
       outer(protocol::gre, hex("b000") + type_of(packet) + zeros(12) + packet)},
      {"GRE bridge", Link::ethernet, outer(protocol::gre, hex("0000 6558") + frame)},
      {"PPTP", Link::ethernet, outer(protocol::gre, hex("3081 880b") + zeros(12) + ppp)},
      {"ERSPAN I", Link::ethernet, outer(protocol::gre, hex("0000 88be") + frame)},
      {"ERSPAN II", Link::ethernet, outer(protocol::gre, hex("1000 88be") + zeros(12) + frame)},
      {"ERSPAN III with subheader", Link::ethernet,
       outer(protocol::gre, hex("0000 22eb") + zeros(11) + hex("01") + zeros(8) + frame)},
      {"VXLAN twice", Link::ethernet, vxlan(1, vxlan(2, frame))},
      {"GENEVE with an option", Link::ethernet, over_udp(6081, hex("0200 6558") + zeros(12) + frame)},
      {"GTP-U", Link::ethernet, over_udp(2152, hex("30ff 0000 00000001") + packet)},
      {"GTP-U with an extension", Link::ethernet,
       over_udp(2152, hex("34ff 0000 00000001 000000 85 01000000") + packet)},
  };
}

class Decoding : public OnEachDevice {
 protected:
  FlowRun run_one(const Bytes& frame, Link link = Link::ethernet, u32 snap_length = 262'144) {
    capture = CaptureWriter({.link = link, .snap_length = snap_length});
    capture.add(t0, frame);
    return run();
  }

  std::string skip_reason(const Bytes& frame, Link link = Link::ethernet, u32 snap_length = 262'144) {
    const FlowStats stats = run_one(frame, link, snap_length).stats;
    return stats.packets_skipped.empty() ? "none" : stats.packets_skipped.begin()->first;
  }
};

TEST_P(Decoding, FindsTheInnermostPacketHoweverItIsCarried) {
  for (const bool v6 : {false, true}) {
    for (const auto& [name, link, frame] : wrappings_of(inner(v6))) {
      EXPECT_TRUE(rows_match(run_one(frame, link).rows, {{{"src_ip", v6 ? "2001:db8::1" : "10.0.0.1"},
                                                          {"dst_port", "443"},
                                                          {"fwd_ip_bytes", v6 ? "168" : "148"},
                                                          {"fwd_payload_bytes", "100"},
                                                          {"fwd_header_bytes", "28"}}}))
          << name;
    }
  }
}

TEST_P(Decoding, ATunnelWithoutIpInsideCountsAsItself) {
  EXPECT_TRUE(rows_match(run_one(vxlan(1, ethernet_with(hex("0806") + zeros(28)))).rows,
                         {{{"dst_port", "4789"}, {"payload_bytes", "50"}}}));
}

TEST_P(Decoding, TunnelsCanStayClosed) {
  settings.options.open_tunnels = false;
  EXPECT_TRUE(
      rows_match(run_one(vxlan(1, ethernet(inner()))).rows, {{{"src_ip", "192.0.2.1"}, {"protocol", "17"}}}));
}

TEST_P(Decoding, AnIcmpErrorIsNotTheFlowThatItQuotes) {
  EXPECT_TRUE(rows_match(run_one(outer(protocol::icmp, icmp(3, 1, inner()))).rows,
                         {{{"protocol", "1"}, {"dst_port", "0"}, {"icmp_type", "3"}, {"icmp_code", "1"}}}));
}

TEST_P(Decoding, AnOffloadedPacketTakesItsLengthFromTheWire) {
  Bytes v4 = ethernet(inner());
  Bytes v6 = ethernet(inner(true));
  EXPECT_TRUE(rows_match(run_one(v4.replace(16, 2, zeros(2)), Link::ethernet, 60).rows,
                         {{{"payload_bytes", "100"}}}));
  EXPECT_TRUE(rows_match(run_one(v6.replace(18, 2, zeros(2)), Link::ethernet, 80).rows,
                         {{{"payload_bytes", "100"}}}));
}

TEST_P(Decoding, APacketWhosePortsWereCapturedCountsAndIsMarked) {
  EXPECT_TRUE(rows_match(
      run_one(ethernet(inner(true)), Link::ethernet, 64).rows,
      {{{"dst_port", "443"}, {"ip_bytes", "168"}, {"incomplete_headers", "1"}, {"fwd_initial_window", ""}}}));
}

TEST_P(Decoding, SaysWhyAPacketIsSkipped) {
  EXPECT_EQ(skip_reason(ethernet_with(hex("0806") + zeros(28))), "not_ip");
  EXPECT_EQ(skip_reason(ethernet(inner()), Link::ethernet, 36), "truncated");
  EXPECT_EQ(skip_reason(ethernet(inner()).replace(14, 1, hex("43"))), "malformed");
  EXPECT_EQ(skip_reason(ethernet(inner()).replace(16, 2, big16(10))), "malformed");
  EXPECT_EQ(skip_reason(hex("0841") + zeros(80), Link::wifi), "encrypted_link");
  EXPECT_EQ(skip_reason(hex("0000 0800 93000000") + zeros(80), Link::ppi), "unsupported_link");
}

RUN_ON_EACH_DEVICE(Decoding);

constexpr packet::DecodeOptions keyed_by_all{.keyed_path = ~u64{0}};

/// Decodes from a buffer with nothing to spare, so that the address sanitizer sees any read past it.
std::pair<packet::Packet, packet::Datagrams> decode_exactly(const Bytes& bytes, const packet::Frame& frame) {
  const std::vector<u8> exact(bytes.begin() + frame.offset,
                              bytes.begin() + frame.offset + frame.captured_bytes);
  std::pair<packet::Packet, packet::Datagrams> result{};
  packet::decode(
      exact.data(), frame, keyed_by_all,
      [&](const packet::Packet& packet, packet::Datagrams datagrams) { result = {packet, datagrams}; });
  return result;
}

auto fields_of(const std::pair<packet::Packet, packet::Datagrams>& decoded) {
  const packet::Observation& seen = decoded.first.observation;
  return std::tuple(decoded.first.key.hash(0), seen.ip_bytes, seen.payload_bytes, seen.sequence, seen.window,
                    seen.tcp_flags, seen.header_bytes, seen.traits, seen.skip, decoded.second.own.datagram,
                    decoded.second.carrier.datagram);
}

TEST(Shortcuts, ChangeNothingInAlteredAndCutFrames) {
  std::vector<Wrapped> frames = wrappings_of(inner());
  for (const Wrapped& wrapped : wrappings_of(inner(true))) frames.push_back(wrapped);
  for (u64 seed = 0; seed < 600; ++seed) {
    std::mt19937_64 random(seed);
    for (auto [name, link, bytes] : frames) {
      for (u64 changes = random() % 4; changes > 0; --changes)
        bytes[random() % (bytes.size() - 100)] = static_cast<char>(random());
      const auto wire = static_cast<u32>(bytes.size());
      const u32 captured = random() % 2 == 0 ? wire : random() % wire;
      const packet::Frame frame{.time = t0,
                                .offset = 0,
                                .captured_bytes = captured,
                                .wire_bytes = wire,
                                .link = link,
                                .interface = 0};
      const std::vector<u8> exact(bytes.begin(), bytes.begin() + captured);
      const packet::Frame trimmed = packet::trim_to_headers(exact.data(), frame);
      std::pair<packet::Packet, packet::Datagrams> whole{};
      packet::HeaderCursor cursor = packet::start_of(exact.data(), frame);
      packet::Path path;
      whole.first.observation.skip = packet::find_ip(cursor, packet::layer_of_link(link), path);
      if (whole.first.observation.skip == packet::Skip::none)
        whole.second = packet::detail::decode_layers(cursor, frame, path, keyed_by_all, packet::Sides::agreed,
                                                     whole.first);
      ASSERT_EQ(fields_of(decode_exactly(bytes, frame)), fields_of(whole)) << name << ", seed " << seed;
      ASSERT_LE(trimmed.offset + trimmed.captured_bytes, captured);
      ASSERT_LE(whole.first.observation.payload_bytes, whole.first.observation.ip_bytes);
      ASSERT_EQ(fields_of(decode_exactly(bytes, trimmed)), fields_of(whole)) << name << ", seed " << seed;
    }
  }
}

}  // namespace
}  // namespace wiremill::test
