// The other tools' record rules, and the right values where those tools have wrong ones.
#include "support/flow_run.hpp"
#include "wiremill/error.hpp"

namespace wiremill::test {
namespace {

using namespace packet::tcp;

class Layouts : public OnEachDevice {
 protected:
  [[nodiscard]] std::vector<Row> rows_as(Layout layout) {
    settings.options.layout = layout;
    return rows();
  }

  [[nodiscard]] std::vector<Row> cic_rows_of(const char* name) {
    settings.options.layout = Layout::cicflowmeter;
    return run_flows(GetParam(), {std::filesystem::path("tests/data") / name}, settings).rows;
  }
};

TEST_P(Layouts, CicValuesOfAConnection) {
  const Row expected{{"Timestamp", "2023-11-14 22:13:20"},
                     {"Flow Duration", "70000"},
                     {"Total Fwd Packet", "5"},
                     {"Total Bwd packets", "3"},
                     {"Total Length of Fwd Packet", "100.0"},
                     {"Total Length of Bwd Packet", "200.0"},
                     {"Flow IAT Mean", "10000.0"},
                     {"Fwd PSH Flags", "1"},
                     {"FWD Init Win Bytes", "64240"},
                     {"Bwd Init Win Bytes", "65160"},
                     {"Bwd Seg Size Min", "20"},
                     {"Subflow Fwd Packets", "5.0"},
                     {"Down/Up Ratio", "0.6"},
                     {"Active Mean", "70000.0"},
                     {"Idle Mean", "0.0"},
                     {"ICMP Type", "-1"},
                     {"Label", "NeedManualLabel"}};
  for (const char* name : {"tcp_clean.pcap", "tcp_snap64.pcap", "tcp_vlan_padding.pcap", "tcp_sll.pcap"})
    EXPECT_TRUE(rows_match(cic_rows_of(name), {expected})) << name;
}

TEST_P(Layouts, CicSpellsWhatIsUndefinedItsOwnWay) {
  EXPECT_TRUE(rows_match(cic_rows_of("udp_single.pcap"), {{{"Flow Bytes/s", "-1.0"},
                                                           {"Flow Packets/s", "-1.0"},
                                                           {"Fwd Packets/s", "0.0"},
                                                           {"Flow IAT Min", "0.0"},
                                                           {"Bwd Packet Length Min", "0.0"},
                                                           {"Bwd Seg Size Min", "0"},
                                                           {"Fwd Bulk Rate Avg", "0.0"}}}));
  EXPECT_TRUE(rows_match(cic_rows_of("icmp_echo.pcap"), {{{"Protocol", "1"},
                                                          {"ICMP Type", "8"},
                                                          {"ICMP Code", "0"},
                                                          {"Fwd Packet Length Max", "56.0"},
                                                          {"Bwd Init Win Bytes", "0"}}}));
}

TEST_P(Layouts, CicTimesHaveSixThreeOrNoDigits) {
  for (u16 port = 1; const Nanoseconds fraction : {999L, 120 * ms, 123'456'789L})
    capture.add(t0 + fraction, Pair{.client_port = port++}.datagram(up));
  EXPECT_TRUE(rows_match(rows_as(Layout::cicflowmeter),
                         {{{"Timestamp", "2023-11-14 22:13:20"}, {"Flow ID", "10.0.0.1-10.0.0.2-1-5000-17"}},
                          {{"Timestamp", "2023-11-14 22:13:20.120"}},
                          {{"Timestamp", "2023-11-14 22:13:20.123456"}}}));
}

TEST_P(Layouts, CicStartsARowOnlyAtASynAfterAWholeClose) {
  play({pair.segment(up, syn), pair.segment(down, fin | ack), pair.segment(up, syn),
        pair.segment(up, fin | ack), pair.segment(up, syn), pair.segment(down, ack), pair.segment(up, ack)});
  play({pair.segment(up, syn | ack), pair.segment(down, rst), pair.segment(down, ack)});
  play({pair.segment(up, syn)});
  EXPECT_TRUE(rows_match(rows_as(Layout::cicflowmeter),
                         {{{"Src Port", "40000"}, {"Total Fwd Packet", "5"}, {"Total Bwd packets", "2"}},
                          {{"Src Port", "5000"}, {"Total Fwd Packet", "2"}, {"Total Bwd packets", "1"}},
                          {{"Src Port", "40000"}, {"Total Fwd Packet", "1"}}}));
}

TEST_P(Layouts, CicContinuesAfterTwoMinutesInTheSameDirection) {
  for (const auto& [time, way] :
       {std::pair(0, up), {60, down}, {120, up}, {121, down}, {122, up}, {243, down}})
    capture.add(t0 + time * second, pair.datagram(way));
  EXPECT_TRUE(rows_match(rows_as(Layout::cicflowmeter),
                         {{{"Total Fwd Packet", "2"}, {"Total Connection Flow Time", "120000000"}},
                          {{"Src Port", "40000"},
                           {"Total Fwd Packet", "1"},
                           {"Total Bwd packets", "1"},
                           {"Total Connection Flow Time", "122000000"}},
                          {{"Src Port", "5000"}, {"Total Connection Flow Time", "0"}}}));
}

TEST_P(Layouts, CicKeepsATcpClientThroughASilence) {
  capture.add(t0, pair.segment(up, ack));
  for (int step = 1; step < 40; ++step)
    capture.add(t0 + 10L * step * second, Pair{.client_port = 1}.datagram(up));
  capture.add(t0 + 400 * second, pair.segment(down, ack));
  for (const u32 round_records : {4U, 4096U}) {
    settings.limits.round_records = round_records;
    EXPECT_TRUE(rows_match({rows_as(Layout::cicflowmeter).back()},
                           {{{"Src Port", "40000"}, {"Total Bwd packets", "1"}}}));
  }
}

TEST_P(Layouts, CicSplitsIcmpWhereTypeAndCodeBothChange) {
  play({Pair::wrap(down, 1, icmp(0, 0)), Pair::wrap(up, 1, icmp(8, 0)), Pair::wrap(up, 1, icmp(11, 0)),
        Pair::wrap(up, 1, icmp(3, 3))});
  EXPECT_TRUE(rows_match(rows_as(Layout::cicflowmeter),
                         {{{"Src IP", "10.0.0.2"}, {"ICMP Type", "0"}, {"Total Bwd packets", "2"}},
                          {{"Src IP", "10.0.0.1"}, {"ICMP Type", "3"}, {"ICMP Code", "3"}}}));
  EXPECT_TRUE(
      rows_match(rows_as(Layout::nfstream), {{{"src_ip", "10.0.0.2"}, {"bidirectional_packets", "4"}}}));
}

TEST_P(Layouts, TheOriginalHasTheForksValuesUnderFewerColumns) {
  play({pair.segment(up, syn), pair.segment(down, syn | ack), pair.segment(up, psh | ack, 1, 30)});
  const std::vector<Row> original = rows_as(Layout::cicflowmeter_v4);
  EXPECT_EQ(original.at(0).size(), 84);
  EXPECT_EQ(rows_as(Layout::cicflowmeter).at(0).size(), 94);
  EXPECT_TRUE(rows_match(rows(), original));
}

TEST_P(Layouts, NfstreamEndsARowWhenATimeoutIsReached) {
  settings.options = {.idle_timeout = 10, .active_timeout = 15};
  capture.add(t0 + ms - 1, pair.segment(down, syn | ack))
      .add(t0 + 9'999 * ms, pair.segment(up, rst))
      .add(t0 + 10 * second, pair.segment(up, syn));
  capture.add(t0 + 15 * second, pair.segment(up, ack)).add(t0 + 25 * second, pair.segment(down, ack));
  EXPECT_TRUE(rows_match(
      rows_as(Layout::nfstream),
      {{{"id", "0"},
        {"expiration_id", "1"},
        {"src_port", "5000"},
        {"bidirectional_packets", "3"},
        {"bidirectional_max_piat_ms", "9999"}},
       {{"id", "1"}, {"expiration_id", "0"}, {"src_port", "40000"}, {"dst2src_first_seen_ms", "0"}},
       {{"id", "2"}, {"expiration_id", "0"}, {"src_port", "5000"}}}));
}

TEST_P(Layouts, NfstreamSizesAndAddresses) {
  Bytes padded = pair.datagram(up, 5) + zeros(13);
  padded.replace(0, 12, hex("aabbccddeeff 0a0b0c0d0e0f"));
  play({padded});
  settings.options.sequence = 2;
  for (const char* size : {"60", "33", "13", "5"}) {
    EXPECT_TRUE(rows_match(rows_as(Layout::nfstream), {{{"src2dst_bytes", size},
                                                        {"splt_ps", "[" + std::string(size) + ", -1]"},
                                                        {"splt_direction", "[0, -1]"},
                                                        {"src_mac", "0a:0b:0c:0d:0e:0f"},
                                                        {"dst_oui", "aa:bb:cc"}}}));
    ++settings.options.accounting_mode;
  }
  EXPECT_THROW(std::ignore = rows(), UsageError);
}

TEST_P(Layouts, NfstreamOpensItsOwnTunnels) {
  const Bytes inner = pair.datagram(up);
  const auto over_udp = [](u16 port, const Bytes& body) {
    return ethernet(
        ip({.source = "1.1.1.1", .destination = "2.2.2.2", .protocol = 17}, udp(999, port, body)));
  };
  const Bytes wifi_body = zeros(22) + hex("aaaa03000000") + inner.substr(12);
  play({over_udp(2152, hex("30ff0000 00000007") + inner.substr(14)),
        over_udp(2152, hex("30ff0000 00000008") + inner.substr(14)),
        over_udp(5247, hex("00100200 00000000") + inner),
        over_udp(5247, hex("00100300 00000000 0801") + wifi_body),
        over_udp(5247, hex("00100300 00000000 0108") + wifi_body),
        over_udp(37008, hex("01000001 00 0a0142 01") + inner), vxlan(5, inner)});
  EXPECT_TRUE(rows_match(rows_as(Layout::nfstream),
                         {{{"tunnel_id", "1"}, {"src_ip", "10.0.0.1"}, {"bidirectional_packets", "2"}},
                          {{"tunnel_id", "2"}, {"src_ip", "10.0.0.1"}, {"bidirectional_packets", "3"}},
                          {{"tunnel_id", "3"}, {"src_ip", "10.0.0.1"}},
                          {{"tunnel_id", "0"}, {"dst_port", "4789"}}}));
  settings.options.open_tunnels = false;
  EXPECT_FALSE(rows().at(0).contains("tunnel_id"));
  EXPECT_EQ(rows().at(0).at("dst_port"), "2152");
}

RUN_ON_EACH_DEVICE(Layouts);

}  // namespace
}  // namespace wiremill::test
