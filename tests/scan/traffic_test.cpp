#include <algorithm>
#include <random>

#include "support/scan_run.hpp"

namespace wiremill::test {
namespace {

using namespace packet::tcp;
using Losses = std::map<std::string, u64>;

class ScanTraffic : public Scanning {
 protected:
  static Bytes segment(u32 sequence, const Bytes& payload, u8 flags = ack, u16 port = 40000) {
    return Pair::wrap(
        up, 6,
        tcp({.source_port = port, .destination_port = 80, .flags = flags, .sequence = sequence}, payload));
  }

  /// The stream's first byte has the sequence number `first`.
  static Bytes opening(u32 first, u16 port = 40000) { return segment(first - 1, "", syn, port); }

  static Bytes fragment(Ip header, const Bytes& body, u16 from, std::size_t size = Bytes::npos) {
    header.fragment_offset = from;
    header.more_fragments = size != Bytes::npos;
    return ethernet(ip(header, body.substr(from, size)));
  }

  /// The offsets of the matches of "needle" in these frames. The stats stay for a look.
  std::vector<int> offsets(const std::vector<Bytes>& frames) {
    capture = CaptureWriter({.nanoseconds = true, .snap_length = snap_length});
    play(frames);
    result = scan({"needle"}, {in_memory(capture.bytes())});
    traffic = result.stats.traffic.value_or(TrafficStats{});
    std::vector<int> found;
    found.reserve(result.rows.size());
    for (const Row& row : result.rows) found.push_back(std::stoi(row.at("offset")));
    return found;
  }

  u32 snap_length = 262'144;
  ScanRun result;
  TrafficStats traffic;
};

RUN_ON_EACH_DEVICE(ScanTraffic);

using Offsets = std::vector<int>;

TEST_P(ScanTraffic, PaddingThatOnlyPppoeRevealsIsNoPayload) {
  const Bytes padded = segment(1, zeros(6)).substr(14);
  EXPECT_EQ(
      offsets({opening(1), ethernet_with(hex("8864 1100 0001 002a 0021") + padded), segment(1, "needle")}),
      Offsets{0});
  EXPECT_EQ(
      offsets({opening(1), ethernet_with(hex("8864 1100 0001 0030 0021") + padded), segment(7, "needle")}),
      Offsets{6});
  EXPECT_EQ(traffic.bytes_not_scanned, Losses{});
}

TEST_P(ScanTraffic, APacketWithoutAUsableTimeIsScannedToo) {
  CaptureWriter timeless({.pcapng = true});
  timeless.add_ticks(~u64{0}, Pair::wrap(up, 17, udp(53, 999, "needle")), 0);
  EXPECT_TRUE(
      rows_match(scan({"needle"}, {in_memory(timeless.bytes())}).rows, {{{"src_port", "53"}, {"time", ""}}}));
}

TEST_P(ScanTraffic, ARowNamesTheSenderAndTheTimeOfTheLastByte) {
  offsets(
      {opening(1), segment(1, "a nee"), Pair::wrap(down, 17, udp(53, 999, "..needle")), segment(6, "dle")});
  EXPECT_TRUE(rows_match(
      result.rows, {{{"offset", "2"},
                     {"pattern", "needle"},
                     {"src_ip", "10.0.0.1"},
                     {"src_port", "40000"},
                     {"dst_ip", "10.0.0.2"},
                     {"dst_port", "80"},
                     {"protocol", "6"},
                     {"time", "2023-11-14T22:13:20.040000000Z"}},
                    {{"offset", "2"}, {"src_ip", "10.0.0.2"}, {"src_port", "53"}, {"protocol", "17"}}}));
  EXPECT_EQ(result.stats.bytes_scanned, 16);
}

TEST_P(ScanTraffic, EverySplitGivesOneMatch) {
  const Bytes text = "..needle..";
  limits.traffic_round_bytes = 1;
  for (u32 cut = 1; cut < text.size(); ++cut) {
    const u32 first = ~0U - 4;
    const Bytes front = segment(first, text.substr(0, cut));
    const Bytes back = segment(first + cut, text.substr(cut));
    EXPECT_EQ(offsets({opening(first), front, back, front}), Offsets{2});
    EXPECT_EQ(offsets({opening(first), back, back, front}), Offsets{2});
    EXPECT_EQ(offsets({back, front}), Offsets{2});
    EXPECT_EQ(offsets({back, opening(first), front}), Offsets{2});
  }
}

TEST_P(ScanTraffic, HeadersOtherDatagramsAndOtherDirectionsAreNoPartOfAMatch) {
  const Bytes reply = Pair::wrap(
      down, 6, tcp({.source_port = 80, .destination_port = 40000, .flags = ack, .sequence = 4}, "dle"));
  EXPECT_EQ(offsets({opening(1), segment(1, "nee"), reply, Pair::wrap(up, 17, udp(1, 2, "nee")),
                     Pair::wrap(up, 17, udp(1, 2, "dle")), segment(4, "") + "dle",
                     Pair::wrap(up, 1, icmp(8, 0, "needle")), ethernet_with(hex("0806") + "needle")}),
            Offsets{});
  EXPECT_EQ(traffic.bytes_not_scanned, (Losses{{"other_protocol", 6}, {"not_decoded", 20}}));
}

TEST_P(ScanTraffic, TheFirstCopyOfAByteStays) {
  EXPECT_EQ(offsets({opening(1), segment(4, "dle"), segment(1, "neeXXX"), segment(1, "XXXXXXneedle")}),
            (Offsets{0, 6}));
  EXPECT_EQ(traffic.bytes_resent, 9);
}

TEST_P(ScanTraffic, AGapIsCountedAndNotBridged) {
  EXPECT_EQ(offsets({opening(1), segment(1, "nee"), segment(14, "dle needle"), segment(30, "", fin)}),
            Offsets{17});
  EXPECT_EQ(traffic.bytes_not_scanned, (Losses{{"missing_from_stream", 16}}));
}

TEST_P(ScanTraffic, BytesBeyondTheSnapLengthAreCounted) {
  snap_length = 54 + 8;
  EXPECT_EQ(offsets({opening(1), segment(1, ".....nee.."), segment(11, "dle"), segment(14, "needle.needle")}),
            Offsets{13});
  EXPECT_EQ(traffic.bytes_not_scanned, (Losses{{"not_captured", 7}}));
}

TEST_P(ScanTraffic, ANewConnectionOnTheSamePortsStartsAtZero) {
  EXPECT_EQ(offsets({opening(1), segment(1, ".needle nee"), opening(5), segment(5, "dle needle"), opening(5),
                     segment(5, "dle needle")}),
            (Offsets{1, 4}));
  EXPECT_EQ(offsets({segment(0, "needle", syn), segment(7, "needle")}), (Offsets{0, 6}));
}

TEST_P(ScanTraffic, DataAfterALongSilenceIsNoResend) {
  for (const Bytes& ending : {segment(1001, "", fin), segment(1001, "")}) {
    for (const Bytes& start : {opening(1), segment(1, "")}) {
      capture = CaptureWriter({.nanoseconds = true});
      play({opening(1), segment(1, Bytes(1000, '.')), ending});
      now += 3600 * one_second;
      play({start, segment(1, "needle")});
      EXPECT_TRUE(rows_match(scan({"needle"}, {in_memory(capture.bytes())}).rows, {{{"offset", "0"}}}));
    }
  }
}

TEST_P(ScanTraffic, AnIdleConnectionGoesOn) {
  play({opening(1), segment(1, ".nee")});
  for (const Bytes& frame : {segment(4, "x"), segment(5, "dle")})
    capture.add(now += 3600 * one_second, frame);
  EXPECT_TRUE(rows_match(scan({"needle"}, {in_memory(capture.bytes())}).rows, {{{"offset", "1"}}}));
}

TEST_P(ScanTraffic, ASynThatNoDataFollowsSplitsNothing) {
  for (const u32 first : {4U, 7U, 5000U, 1U << 31}) {
    EXPECT_EQ(offsets({opening(1), segment(1, "nee"), opening(first), segment(4, "dle")}), Offsets{0});
    EXPECT_EQ(traffic.bytes_not_scanned, Losses{});
  }
  std::vector<Bytes> frames;
  for (u32 at = 10; at < 50; ++at) frames.push_back(segment(at, "."));
  frames.insert(frames.end(), {segment(50, "nee"), opening(1), segment(53, "dle")});
  EXPECT_EQ(offsets(frames), Offsets{40});
}

TEST_P(ScanTraffic, BytesAfterAnInnerPacketAreCounted) {
  EXPECT_EQ(offsets({vxlan(7, segment(1, "..") + Bytes(94, '.') + "needle")}), Offsets{});
  EXPECT_EQ(traffic.bytes_not_scanned, (Losses{{"after_payload", 100}}));
}

TEST_P(ScanTraffic, FragmentsThatAllComeTwiceAreJoinedOnce) {
  const Ip header{.source = "10.0.0.1", .destination = "10.0.0.2", .protocol = 17, .fragment_id = 7};
  std::vector<Bytes> frames;
  for (const Bytes& datagram : {udp(1, 2, "needle.........."), udp(1, 2, "..........needle")}) {
    frames.insert(frames.end(), 2, fragment(header, datagram, 0, 16));
    frames.insert(frames.end(), 2, fragment(header, datagram, 16));
  }
  EXPECT_EQ(offsets(frames), (Offsets{0, 10}));
  EXPECT_EQ(traffic.bytes_not_scanned, Losses{});
}

TEST_P(ScanTraffic, StraySegmentsAndResetsAreScannedAndDisturbNothing) {
  EXPECT_EQ(offsets({opening(1000), segment(1000, "...nee"), segment(1U << 30, ".nee"),
                     segment(1006, "..needle", rst), segment((1U << 30) + 4, "dle"), segment(1006, "dle"),
                     segment(994, "needle..."), segment(999, "x")}),
            (Offsets{3, 1, 2, 0}));
  EXPECT_EQ(traffic.bytes_not_scanned, Losses{});
}

TEST_P(ScanTraffic, FragmentsAreJoinedInAnyOrder) {
  const Bytes datagram = udp(1, 2, ".....needle.....needle");
  for (const Ip& header :
       {Ip{.source = "10.0.0.1", .destination = "10.0.0.2", .protocol = 17, .fragment_id = 7},
        Ip{.source = "fd00::1", .destination = "fd00::2", .protocol = 17, .fragment_id = 7}}) {
    const std::vector<Bytes> parts{fragment(header, datagram, 0, 16), fragment(header, datagram, 8, 16),
                                   fragment(header, datagram, 24)};
    std::array order{0, 1, 2};
    do {
      EXPECT_EQ(offsets({parts[order[0]], parts[order[1]], parts[order[2]]}), (Offsets{5, 16}));
    } while (std::ranges::next_permutation(order).found);
    EXPECT_EQ(offsets({fragment(header, datagram, 0, 24), fragment(header, datagram + "..needle", 32)}),
              Offsets{5});
    EXPECT_EQ(traffic.bytes_not_scanned, (Losses{{"missing_fragments", 14}}));
  }
}

TEST_P(ScanTraffic, AFragmentedSegmentInAFragmentedTunnelJoinsItsStream) {
  const Ip inner{.source = "10.0.0.1", .destination = "10.0.0.2", .protocol = 6, .fragment_id = 1};
  const Ip outer{.source = "10.9.9.1", .destination = "10.9.9.2", .protocol = 4, .fragment_id = 1};
  const Bytes body =
      tcp({.source_port = 40000, .destination_port = 80, .flags = ack, .sequence = 3}, "edle needle");
  const Bytes carried = fragment(inner, body, 0, 24).substr(14);
  EXPECT_EQ(offsets({opening(1), segment(1, "ne"), fragment(outer, carried, 8), fragment(inner, body, 24),
                     fragment(outer, carried, 0, 8)}),
            (Offsets{0, 7}));
}

TEST_P(ScanTraffic, RawScansTheFileAndMixedInputsShareOneTable) {
  play({opening(1), segment(1, "nee"), segment(4, "dle")});
  const Bytes plain = ".needle";
  EXPECT_TRUE(rows_match(
      scan({"needle"}, {in_memory(plain), in_memory(capture.bytes())}).rows,
      {{{"offset", "1"}, {"src_ip", ""}, {"time", ""}}, {{"offset", "0"}, {"src_ip", "10.0.0.1"}}}));
  options.raw = true;
  EXPECT_EQ(scan({"needle", "dle"}, {in_memory(capture.bytes())}).rows,
            (std::vector<Row>{{{"path", "<bytes 0>"},
                               {"offset", std::to_string(capture.bytes().size() - 3)},
                               {"pattern", "dle"}}}));
}

TEST_P(ScanTraffic, AStreamWithoutASynSoonTakesItsEarliestByteForTheFirst) {
  play({segment(4, "dle needle"), segment(14, "..")});
  capture.add(now + 3 * one_second, segment(1, "nee"));
  const ScanRun run = scan({"nee"}, {in_memory(capture.bytes())});
  EXPECT_TRUE(rows_match(run.rows, {{{"offset", "4"}}, {{"offset", "0"}}}));
}

TEST_P(ScanTraffic, MemoryIsBoundedAndWhatThatCostsIsCounted) {
  options.reassembly_bytes = 1 << 20;
  const auto after_gaps = [](u32 spacing) {
    std::vector<Bytes> frames{opening(1)};
    for (u32 index = 0; index < 100; ++index)
      frames.push_back(segment(11 + spacing * index, "needle" + Bytes(994, '.')));
    frames.push_back(segment(1, "....needle"));
    return frames;
  };
  EXPECT_EQ(offsets(after_gaps(1000)).size(), 101);
  EXPECT_EQ(offsets(after_gaps(1001)).size(), 100);
  EXPECT_EQ(traffic.bytes_not_scanned, (Losses{{"missing_from_stream", 10 + 99}}));
  EXPECT_GT(traffic.streams_forgotten, 0);

  std::vector<Bytes> frames;
  for (u16 port = 1; port <= 5000; ++port) frames.push_back(segment(0, "needle", syn, port));
  EXPECT_EQ(offsets(frames).size(), 5000);
  EXPECT_GT(traffic.streams_forgotten, 3000);
}

struct RandomStreams {
  explicit RandomStreams(u64 seed) : random(seed) {
    for (std::size_t index = 0; index < 6; ++index) patterns.push_back(text(3 + 2 * index));
    for (u16 port = 1; port <= 8; ++port) {
      const Bytes stream = text(random() % 3000);
      if (seed % 4 == 0 && stream.size() > 900) patterns.push_back(stream.substr(random() % 100, 800));
      streams[std::to_string(port)] = stream;
    }
  }

  Bytes text(std::size_t size) {
    Bytes bytes(size, 'a');
    for (char& byte : bytes) byte = static_cast<char>('a' + random() % 2);
    return bytes;
  }

  std::mt19937_64 random;
  std::vector<Bytes> patterns;
  std::map<std::string, Bytes> streams;
};

TEST_P(ScanTraffic, AnyCutOrderAndOverlapAgreesWithANaiveSearchOfTheStreams) {
  for (u64 seed = 0; seed < 30; ++seed) {
    RandomStreams sample(seed);
    std::vector<Bytes> frames;
    std::vector<std::tuple<std::string, u64, Bytes>> expected;
    capture = CaptureWriter({.nanoseconds = true});
    for (const auto& [port, stream] : sample.streams) {
      const u32 first = seed % 2 == 0 ? ~0U - 500 : sample.random();
      play({opening(first, std::stoi(port))});
      for (std::size_t at = 0, size = 0; at < stream.size(); at += size) {
        size = 1 + sample.random() % 200;
        frames.push_back(
            segment(first + at, stream.substr(at, size + sample.random() % 3 * 40), ack, std::stoi(port)));
      }
      for (const Match& match : naive_search(sample.patterns, stream))
        expected.emplace_back(port, match.offset, sample.patterns[match.pattern]);
    }
    if (seed % 3 != 0) std::ranges::shuffle(frames, sample.random);
    play(frames);
    settings.threads = 1;
    limits = {.traffic_round_bytes = 200U << seed % 10};
    const ScanRun run = scan(sample.patterns, {in_memory(capture.bytes())});
    decltype(expected) found;
    for (const Row& row : run.rows)
      found.emplace_back(row.at("src_port"), std::stoull(row.at("offset")), row.at("pattern"));
    std::ranges::sort(found);
    std::ranges::sort(expected);
    ASSERT_EQ(found, expected) << seed;

    settings.threads = 3;
    limits.window_bytes = 1500;
    limits.piece_bytes = 100;
    ASSERT_EQ(scan(sample.patterns, {in_memory(capture.bytes())}).rows, run.rows) << seed;
  }
}

}  // namespace
}  // namespace wiremill::test
