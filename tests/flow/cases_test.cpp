// Inputs that other flow meters get wrong.
#include "support/flow_run.hpp"

namespace wiremill::test {
namespace {

class Cases : public OnEachDevice {
 protected:
  [[nodiscard]] FlowRun run_file(const std::string& name) const {
    return run_flows(GetParam(), {std::filesystem::path("tests/data") / (name + ".pcap")}, settings);
  }
};

TEST_P(Cases, TheConnectionIsOneRowHoweverItWasCaptured) {
  const Row connection{{"src_ip", "10.0.0.1"},
                       {"fwd_packets", "5"},
                       {"bwd_packets", "3"},
                       {"fwd_payload_bytes", "100"},
                       {"bwd_payload_bytes", "200"},
                       {"duration", "0.07"},
                       {"fwd_psh", "1"},
                       {"bwd_psh", "1"},
                       {"fwd_initial_window", "64240"},
                       {"bwd_initial_window", "65160"},
                       {"bwd_header_size_min", "20"},
                       {"fwd_subflow_packets", "5.0"},
                       {"payload_size_mean", "37.5"},
                       {"bwd_to_fwd_packets", "0.6"},
                       {"handshake_rtt", "0.02"},
                       {"syn_ack_delay", "0.01"},
                       {"retransmissions", "0"},
                       {"end_reason", "fin"},
                       {"start_time", "2023-11-14T22:13:20.000000000Z"}};
  for (const char* name : {"tcp_clean", "tcp_sll", "tcp_rawip", "tcp_vlan_padding", "tcp_snap64"}) {
    EXPECT_TRUE(rows_match(run_file(name).rows, {connection})) << name;
  }
}

TEST_P(Cases, AnUndefinedValueIsNull) {
  const Row no_rates{{"duration", "0.0"}, {"packets_per_second", ""}, {"fwd_payload_bytes_per_second", ""}};
  EXPECT_TRUE(rows_match(run_file("udp_same_time").rows, {no_rates}));
  EXPECT_TRUE(rows_match(run_file("udp_single").rows, {no_rates}));
  EXPECT_TRUE(rows_match(run_file("udp_single").rows, {{{"iat_mean", ""},
                                                        {"bwd_ip_size_min", ""},
                                                        {"fwd_ip_size_std", "0.0"},
                                                        {"fwd_initial_window", ""},
                                                        {"handshake_rtt", ""}}}));
}

TEST_P(Cases, ABulkBelongsToItsSender) {
  EXPECT_TRUE(rows_match(run_file("udp_bulk").rows, {{{"fwd_bulks", "1"},
                                                      {"fwd_bulk_packets", "4"},
                                                      {"fwd_bulk_bytes", "400"},
                                                      {"fwd_data_packets", "4"},
                                                      {"bwd_bulks", "0"}}}));
}

TEST_P(Cases, TheLastSubflowAndActivePeriodCount) {
  EXPECT_TRUE(rows_match(run_file("udp_idle").rows, {{{"subflows", "4"},
                                                      {"fwd_subflow_packets", "1.0"},
                                                      {"active_periods", "2"},
                                                      {"active_min", "2.0"},
                                                      {"active_max", "3.0"},
                                                      {"active_mean", "2.5"},
                                                      {"idle_periods", "1"},
                                                      {"idle_mean", "8.0"}}}));
}

TEST_P(Cases, AReplyStoredFirstIsPutBack) {
  EXPECT_TRUE(
      rows_match(run_file("udp_out_of_order").rows, {{{"src_ip", "10.0.0.1"}, {"duration", "0.001"}}}));
}

TEST_P(Cases, FragmentsCountInTheirDatagramsFlow) {
  EXPECT_TRUE(rows_match(run_file("udp_fragments").rows,
                         {{{"packets", "4"}, {"payload_bytes", "4000"}, {"fragments", "4"}}}));
}

TEST_P(Cases, Ipv6AndIcmpHaveRows) {
  EXPECT_TRUE(rows_match(run_file("udp_ipv6").rows, {{{"packets", "2"}, {"ip_version", "6"}}}));
  EXPECT_TRUE(rows_match(run_file("icmp_echo").rows, {{{"protocol", "1"},
                                                       {"src_port", "0"},
                                                       {"icmp_type", "8"},
                                                       {"fwd_payload_bytes", "56"},
                                                       {"bwd_payload_bytes", "56"}}}));
}

TEST_P(Cases, ArpIsCountedAndHasNoRow) {
  const FlowRun result = run_file("arp");
  EXPECT_TRUE(result.rows.empty());
  EXPECT_EQ(result.stats.packets_read, 2);
  EXPECT_EQ(result.stats.packets_in_flows, 0);
  EXPECT_EQ(result.stats.packets_skipped.at("not_ip"), 2);
}

TEST_P(Cases, EachInterfaceIsDecodedByItsOwnLinkType) {
  capture = CaptureWriter({.pcapng = true});
  capture.add_interface(packet::Link::null).add_interface(packet::Link{147});
  capture.add(t0, Pair().datagram(up))
      .add(t0, hex("02000000") + Pair().datagram(down).substr(14), 1)
      .add(t0, "usb", 2);
  EXPECT_TRUE(rows_match(rows(), {{{"fwd_packets", "1"}, {"bwd_packets", "1"}}}));
  EXPECT_EQ(run().stats.packets_skipped.at("unsupported_link"), 1);
  settings.options.key = {"interface"};
  EXPECT_TRUE(rows_match(rows(), {{{"interface", "0"}}, {{"interface", "1"}}}));
}

TEST_P(Cases, AVlanTagSplitsAFlowOnlyOnRequest) {
  capture.add(t0, Pair().datagram(up)).add(t0, Pair().datagram(down).insert(12, hex("88a8 0064 8100 e007")));
  EXPECT_TRUE(rows_match(rows(), {{{"packets", "2"}}}));
  settings.options.key = {"vlan"};
  EXPECT_TRUE(
      rows_match(rows(), {{{"vlan", "0"}, {"outer_vlan", "0"}}, {{"vlan", "7"}, {"outer_vlan", "100"}}}));
}

TEST_P(Cases, ATunnelIdSplitsAFlowOnlyOnRequest) {
  capture.add(t0, vxlan(5, Pair().datagram(up))).add(t0, vxlan(70000, Pair().datagram(up)));
  EXPECT_TRUE(rows_match(rows(), {{{"packets", "2"}}}));
  settings.options.key = {"tunnel"};
  EXPECT_TRUE(rows_match(rows(), {{{"tunnel_id", "5"}}, {{"tunnel_id", "70000"}}}));
}

TEST_P(Cases, TwoPortsOfOneAddressAreTwoDirections) {
  const Ip loop{.source = "127.0.0.1", .destination = "127.0.0.1", .protocol = packet::protocol::udp};
  capture.add(t0, ethernet(ip(loop, udp(6000, 5000)))).add(t0, ethernet(ip(loop, udp(5000, 6000))));
  EXPECT_TRUE(rows_match(rows(), {{{"src_port", "6000"}, {"fwd_packets", "1"}, {"bwd_packets", "1"}}}));
}

TEST_P(Cases, AMillionOnePacketFlowsInASecondAllHaveRows) {
  constexpr u32 count = 1'000'000;
  Bytes frame = Pair().datagram(up, 0);
  for (u32 index = 0; index < count; ++index)
    capture.add(t0 + index * 1000L, frame.replace(26, 4, big32(index)));
  FlowReader reader(Context({.device = GetParam()}), {in_memory(capture.bytes())});
  Nanoseconds expected = t0;
  while (const std::optional<Table> batch = reader.next()) {
    for (const Nanoseconds start : batch->values<Nanoseconds>("start_time"))
      expected += start == expected ? 1000 : 0;
  }
  EXPECT_EQ(expected, t0 + second);
  EXPECT_EQ(reader.stats().flows, count);
}

RUN_ON_EACH_DEVICE(Cases);

}  // namespace
}  // namespace wiremill::test
