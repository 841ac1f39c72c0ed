// Where rows begin and end, who the client is, and what counts as a retransmission.
#include "support/flow_run.hpp"
#include "wiremill/error.hpp"

namespace wiremill::test {
namespace {

using packet::tcp::ack;
using packet::tcp::fin;
using packet::tcp::rst;
using packet::tcp::syn;
namespace protocol = packet::protocol;

class Rules : public OnEachDevice {
 protected:
  /// The row for a client that sends these (sequence number, size) after its SYN.
  std::vector<Row> sending(const std::vector<std::pair<u32, u32>>& segments) {
    capture = CaptureWriter();
    play({pair.segment(up, syn, segments[0].first - 1)});
    for (const auto& [sequence, size] : segments) play({pair.segment(up, ack, sequence, size)});
    return rows();
  }
};

Row resent_and_late(int resent, int late) {
  return {{"retransmissions", std::to_string(resent)}, {"out_of_order", std::to_string(late)}};
}

TEST_P(Rules, OnlyAGapAboveTheIdleTimeoutEndsAFlow) {
  capture.add(t0, pair.datagram(up))
      .add(t0 + 120 * second, pair.datagram(up))
      .add(t0 + 240 * second + 1, pair.datagram(down));
  EXPECT_TRUE(
      rows_match(rows(), {{{"packets", "2"}, {"end_reason", "idle_timeout"}},
                          {{"src_ip", "10.0.0.1"}, {"bwd_packets", "1"}, {"end_reason", "end_of_input"}}}));
}

TEST_P(Rules, TheActiveTimeoutKeepsTheClientAndTheSequenceSpace) {
  settings.options.active_timeout = 100;
  capture.add(t0, pair.segment(up, ack, 1, 10)).add(t0 + 100 * second, pair.segment(down, ack, 50, 10));
  capture.add(t0 + 101 * second, pair.segment(down, ack, 50, 10))
      .add(t0 + 102 * second, pair.segment(up, ack, 11));
  EXPECT_TRUE(
      rows_match(rows(), {{{"packets", "2"}, {"end_reason", "active_timeout"}},
                          {{"src_ip", "10.0.0.1"}, {"fwd_packets", "1"}, {"bwd_retransmissions", "1"}}}));
  settings.options.active_timeout = 0;
  EXPECT_TRUE(rows_match(rows(), {{{"packets", "4"}}}));
}

TEST_P(Rules, TheClientIsRememberedLongAfterItsFlowLeftMemory) {
  settings.limits.round_records = 4;
  capture.add(t0, pair.datagram(up));
  for (int minute = 1; minute < 60; ++minute)
    capture.add(t0 + 60 * second * minute, Pair{.client_port = 7}.datagram(up));
  capture.add(t0 + 3600 * second, pair.datagram(down));
  EXPECT_TRUE(
      rows_match({rows().back()}, {{{"src_port", "40000"}, {"fwd_packets", "0"}, {"bwd_packets", "1"}}}));
}

TEST_P(Rules, ARowNeverHoldsMorePacketsThanItsCountersDo) {
  settings.limits.max_row_packets = 40;
  play(std::vector(100, pair.datagram(up)));
  EXPECT_TRUE(rows_match(
      rows(),
      {{{"packets", "40"}, {"end_reason", "packet_limit"}}, {{"packets", "40"}}, {{"packets", "20"}}}));
}

TEST_P(Rules, ACloseEndsNothingUntilANewSyn) {
  play({pair.segment(up, syn, 0), pair.segment(down, syn | ack, 0), pair.segment(up, ack, 1),
        pair.segment(down, fin | ack, 1), pair.segment(up, fin | ack, 1), pair.segment(up, fin | ack, 1),
        pair.segment(down, ack, 2), pair.segment(up, syn, 900), pair.segment(down, rst | ack),
        pair.segment(down, syn, 77)});
  EXPECT_TRUE(rows_match(
      rows(), {{{"packets", "7"}, {"fwd_fin", "2"}, {"retransmissions", "1"}, {"end_reason", "fin"}},
               {{"packets", "2"}, {"end_reason", "reset"}},
               {{"src_ip", "10.0.0.2"}}}));
}

TEST_P(Rules, ARepeatedSynAckAfterAResetStaysInTheRow) {
  play({pair.segment(up, syn), pair.segment(down, syn | ack, 5), pair.segment(up, rst),
        pair.segment(down, syn | ack, 5), pair.segment(down, syn | ack, 6000)});
  EXPECT_TRUE(rows_match(
      rows(), {{{"packets", "4"}, {"handshake_rtt", ""}}, {{"src_ip", "10.0.0.1"}, {"bwd_syn", "1"}}}));
}

TEST_P(Rules, AStrayFinOfTheOldConnectionDoesNotSplitTheNewOne) {
  play({pair.segment(down, fin | ack, 70), pair.segment(up, syn), pair.segment(down, fin | ack, 70),
        pair.segment(down, syn | ack, 5000), pair.segment(up, ack, 1), pair.segment(up, syn)});
  EXPECT_TRUE(rows_match(rows(), {{{"packets", "1"}}, {{"packets", "5"}, {"handshake_rtt", "0.03"}}}));
}

TEST_P(Rules, AResentKeystrokeIsNoKeepAlive) {
  play(std::vector(3, pair.segment(up, ack | packet::tcp::psh, 1, 1)));
  EXPECT_TRUE(rows_match(rows(), {resent_and_late(2, 0)}));
}

TEST_P(Rules, TheHandshakeIsTimedFromTheLastSyn) {
  play({pair.segment(up, syn), pair.segment(up, syn), pair.segment(down, syn | ack),
        pair.segment(down, syn | ack), pair.segment(up, ack, 1)});
  EXPECT_TRUE(
      rows_match(rows(), {{{"syn_ack_delay", "0.01"}, {"handshake_rtt", "0.03"}, {"retransmissions", "2"}}}));
}

TEST_P(Rules, TheClientIsTheSourceWhoeverIsSeenFirst) {
  const Pair late_syn{.client_port = 1};
  play({pair.segment(down, syn | ack), late_syn.segment(down, ack), late_syn.segment(up, syn),
        Pair{.server_port = 443}.segment(down, ack, 0, 10), Pair::wrap(down, protocol::icmp, icmp(0, 0)),
        Pair::wrap(down, protocol::sctp, big16(1) + big16(2) + zeros(8) + hex("02000004"))});
  EXPECT_TRUE(rows_match(rows(), std::vector(5, Row{{"src_ip", "10.0.0.1"}, {"bwd_packets", "1"}})));
}

TEST_P(Rules, WithoutEvidenceTheFirstSenderIsTheClient) {
  play({Pair{.client_port = 1000, .server_port = 2000}.datagram(up), Pair::wrap(up, 89, zeros(24)),
        Pair::wrap(down, 89, zeros(4))});
  EXPECT_TRUE(rows_match(
      rows(), {{{"src_port", "1000"}},
               {{"src_ip", "10.0.0.1"}, {"protocol", "89"}, {"fwd_payload_bytes", "24"}, {"packets", "2"}}}));
}

TEST_P(Rules, IcmpPairsRequestsWithRepliesAndNothingElse) {
  const auto message = [](bool from_client, u8 type, u8 code) {
    return Pair::wrap(from_client, protocol::icmp, icmp(type, code));
  };
  play({message(up, 8, 0), message(down, 0, 0), message(down, 8, 0), message(up, 3, 3), message(down, 3, 3),
        message(up, 3, 1), message(up, 3, 3), message(up, 10, 0), message(down, 9, 0)});
  EXPECT_TRUE(rows_match(rows(), {{{"icmp_type", "8"}, {"packets", "2"}},
                                  {{"icmp_type", "8"}, {"src_ip", "10.0.0.2"}},
                                  {{"icmp_code", "3"}, {"fwd_packets", "2"}},
                                  {{"icmp_code", "3"}, {"src_ip", "10.0.0.2"}},
                                  {{"icmp_code", "1"}},
                                  {{"icmp_type", "10"}, {"bwd_packets", "1"}}}));
}

TEST_P(Rules, OnlyBytesSeenBeforeAreRetransmitted) {
  EXPECT_TRUE(rows_match(sending({{1, 10}, {11, 0}, {11, 0}}), {resent_and_late(0, 0)})) << "duplicate ACKs";
  EXPECT_TRUE(rows_match(sending({{1, 10}, {10, 1}}), {resent_and_late(0, 0)})) << "keep-alive";
  EXPECT_TRUE(rows_match(sending({{1, 10}, {1, 10}, {6, 10}, {16, 10}}), {resent_and_late(2, 0)}));
  EXPECT_TRUE(rows_match(sending({{1, 10}, {41, 10}, {21, 10}, {11, 10}, {31, 10}, {21, 10}}),
                         {resent_and_late(1, 3)}));
  EXPECT_TRUE(rows_match(sending({{0xffff'fffa, 10}, {4, 10}, {0xffff'fffa, 10}}), {resent_and_late(1, 0)}))
      << "wrap";
}

TEST_P(Rules, AHoleIsForgottenBeforeTheSequenceNumbersComeRoundAgain) {
  constexpr u32 size = 65000;
  capture = CaptureWriter({.snap_length = 54});
  Bytes frame = pair.segment(up, ack, 0, size);
  u32 sequence = 0;
  for (u32 count = 0; count < 66'070; ++count, sequence += size)
    capture.add(t0, frame.replace(38, 4, big32(sequence)));
  capture.add(t0, frame.replace(38, 4, big32(sequence - 2 * size)));
  EXPECT_TRUE(rows_match(rows(), {resent_and_late(1, 0)}));
}

Bytes fragment_of(const Bytes& whole, Ip header, u16 offset, std::size_t size) {
  header.fragment_offset = offset;
  header.more_fragments = offset + size < whole.size();
  return ethernet(ip(header, whole.substr(offset, size)));
}

TEST_P(Rules, FragmentsFindTheirDatagramInAnyOrderAndAcrossRounds) {
  settings.limits.round_records = 2;
  const Ip header{
      .source = "10.0.0.2", .destination = "10.0.0.1", .protocol = protocol::udp, .fragment_id = 9};
  for (const u16 port : {4000, 4001}) {
    const Bytes whole = udp(53, port, zeros(232));
    play({fragment_of(whole, header, 160, 80), fragment_of(whole, header, 0, 80),
          fragment_of(whole, header, 80, 80)});
    now += second;  // The next datagram has the same ID.
  }
  EXPECT_TRUE(rows_match(
      rows(), std::vector(2, Row{{"dst_port", "53"}, {"bwd_packets", "3"}, {"bwd_payload_bytes", "232"}})));
}

TEST_P(Rules, FragmentsInOrderKeepToTheirDatagramWhenTheIdIsReusedAtOnce) {
  const Ip header{.source = "10.0.0.1", .destination = "10.0.0.2", .protocol = protocol::udp};
  for (const u16 port : {4000, 4001}) {
    const Bytes whole = udp(port, 53, zeros(100));
    capture.add(now, fragment_of(whole, header, 0, 80));
    capture.add(now += 10 * ms, fragment_of(whole, header, 80, 80));
  }
  EXPECT_TRUE(rows_match(rows(), std::vector(2, Row{{"packets", "2"}, {"payload_bytes", "100"}})));
}

TEST_P(Rules, LaterFragmentsCarrySequenceNumbers) {
  const Bytes whole = pair.segment(up, ack, 1000, 200).substr(34);
  const Ip header{.source = "10.0.0.1", .destination = "10.0.0.2", .protocol = protocol::tcp};
  play({fragment_of(whole, header, 0, 80), fragment_of(whole, header, 80, 200),
        pair.segment(up, ack, 1200, 10), pair.segment(up, ack, 1100, 100)});
  EXPECT_TRUE(
      rows_match(rows(), {{{"retransmissions", "1"}, {"out_of_order", "0"}, {"fwd_header_size_min", "20"}}}));
}

TEST_P(Rules, AFragmentWithoutItsFirstPieceHasARowWithoutPorts) {
  play({fragment_of(udp(1, 2, zeros(200)),
                    {.source = "10.0.0.1", .destination = "10.0.0.2", .protocol = protocol::udp}, 80, 80)});
  EXPECT_TRUE(rows_match(
      rows(), {{{"protocol", "17"}, {"src_port", "0"}, {"payload_bytes", "80"}, {"fragments", "1"}}}));
}

TEST_P(Rules, TheFragmentsOfATunnelAddUpToTheInnerPacket) {
  const Bytes whole = vxlan(1, pair.datagram(up, 300)).substr(34);
  const Ip header{.source = "192.0.2.1", .destination = "192.0.2.2", .protocol = protocol::udp};
  play({fragment_of(whole, header, 0, 200), fragment_of(whole, header, 200, 200)});
  EXPECT_TRUE(rows_match(
      rows(),
      {{{"src_port", "40000"}, {"fwd_packets", "2"}, {"ip_bytes", "328"}, {"payload_bytes", "300"}}}));
}

TEST_P(Rules, ImpossibleTimeoutsAreRefused) {
  for (const FlowOptions& options :
       std::vector<FlowOptions>{{.idle_timeout = 0}, {.idle_timeout = NAN}, {.active_timeout = -1}}) {
    settings.options = options;
    EXPECT_THROW(std::ignore = run(), UsageError);
  }
}

TEST_P(Rules, ACancelledReaderKeepsFailing) {
  play({pair.datagram(up)});
  const std::stop_source stop;
  FlowReader reader(Context({.device = GetParam()}), {in_memory(capture.bytes())}, {}, stop.get_token());
  stop.request_stop();
  EXPECT_THROW(reader.next(), Cancelled);
  EXPECT_THROW(reader.next(), Cancelled);
}

RUN_ON_EACH_DEVICE(Rules);

}  // namespace
}  // namespace wiremill::test
