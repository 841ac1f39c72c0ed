// The table is the same, row for row and bit for bit, however it is computed. Text is compared, and a
// number's text is the shortest that gives the same bits back.
#include <algorithm>
#include <random>

#include "flow/statistics.hpp"
#include "support/flow_run.hpp"
#include "support/random_traffic.hpp"

namespace wiremill::test {
namespace {

/// Adds what no rule can repair: heavy disorder, equal times, steps and wild values.
void spoil_times(std::vector<TimedFrame>& frames, u64 seed) {
  std::mt19937_64 random(seed);
  shuffle_locally(frames, seed, 900);
  Nanoseconds step = 0;
  for (TimedFrame& frame : frames) {
    if (random() % 700 == 0) step += (static_cast<Nanoseconds>(random() % 20) - 12) * second;
    frame.time = (frame.time + step) / (4 * ms) * (4 * ms);
    if (random() % 300 == 0) frame.time = static_cast<Nanoseconds>(random() % (2 * t0));
  }
}

class Invariance : public OnEachDevice {
 protected:
  /// Compares with one CPU thread that reads the capture in one piece.
  void expect_reference_result(const Bytes& file) {
    RunSettings plain = settings;
    plain.threads = 1;
    plain.options.batch_bytes = 32 << 20;
    plain.limits.batch_rows = flow::Limits{}.batch_rows;
    const FlowRun expected = run_flows(Device::cpu, {in_memory(file)}, plain);
    const FlowRun actual = run_flows(GetParam(), {in_memory(file)}, settings);
    EXPECT_TRUE(rows_match(actual.rows, expected.rows));
    EXPECT_EQ(actual.stats.packets_skipped, expected.stats.packets_skipped);
    EXPECT_EQ(actual.stats.peak_open_flows, expected.stats.peak_open_flows);
    u64 packets = 0;
    for (const Row& row : actual.rows) {
      for (const char* name : {"packets", "bidirectional_packets", "Total Fwd Packet", "Total Bwd packets"})
        packets += row.contains(name) ? std::stoull(row.at(name)) : 0;
    }
    EXPECT_EQ(packets, actual.stats.packets_in_flows);
  }
};

TEST_P(Invariance, ThreadsBatchesAndDevicesChangeNothing) {
  for (u64 seed = 1; seed <= 12; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    std::vector<TimedFrame> frames =
        random_traffic({.seed = seed, .packets = 4000, .keys = seed % 3 == 0 ? 400U : 16U});
    if (seed % 2 == 0) spoil_times(frames, seed);
    settings.threads = 1 + random() % 6;
    settings.options = {.idle_timeout = seed % 4 == 0 ? 0.5 : 20,
                        .active_timeout = 45,
                        .batch_bytes = 64 + random() % 20'000};
    settings.limits = {.round_records = 16U << random() % 8, .batch_rows = 1 + random() % 300};
    expect_reference_result(capture_of(frames, seed % 3 == 1));
  }
}

TEST_P(Invariance, ThreadsBatchesAndDevicesChangeNoLayoutOrOption) {
  for (u64 seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    std::vector<TimedFrame> frames =
        random_traffic({.seed = seed, .packets = 3000, .keys = seed < 6 ? 400U : 8U});
    for (TimedFrame& frame : frames) frame.frame[random() % 12] = static_cast<char>(random());
    if (seed % 2 == 0) spoil_times(frames, seed);
    settings.threads = 1 + random() % 6;
    settings.options = {
        .layout = std::array{Layout::native, Layout::cicflowmeter, Layout::nfstream}[seed % 3],
        .idle_timeout = 20,
        .active_timeout = 45,
        .names = true,
        .sequence = static_cast<unsigned>(1 + random() % 70),
        .early = std::array{0U, 1U, 0U, 40U}[seed % 4],
        .batch_bytes = 64 + random() % 20'000};
    settings.limits = {.round_records = 16U << random() % 8, .batch_rows = 1 + random() % 300};
    expect_reference_result(capture_of(frames));
  }
}

TEST_P(Invariance, FlowsThatFillWholeRounds) {
  settings.threads = 4;
  settings.limits.round_records = 50'000;
  expect_reference_result(
      capture_of(random_traffic({.packets = 120'000, .keys = 2, .packets_per_pause = 400})));
  CaptureWriter one_row;
  for (int count = 0; count < 90'000; ++count) {
    one_row.add(t0 + count * ms + count / 7000 * (6 * second),
                Pair().segment(count % 11 < 6, packet::tcp::ack, count / 2 * 5, 5));
  }
  expect_reference_result(one_row.bytes());
}

TEST_P(Invariance, ColumnsThatAreZeroInSomeBatches) {
  settings.limits.batch_rows = 24;
  for (u16 port = 1; port < 500; ++port) {
    const Pair pair{.client_port = port};
    capture.add(t0 + port * ms,
                pair.segment(up, port == 130 ? 0xe2 : packet::tcp::syn, 0, port == 260 ? 9 : 0));
    if (port == 390) capture.add(t0 + second, pair.segment(down, packet::tcp::rst));
  }
  expect_reference_result(capture.bytes());
}

TEST_P(Invariance, AOnePacketRowIsTheSameAloneAndBeforeAnother) {
  settings.options.key = {"vlan", "tunnel", "interface"};
  const Pair web{.server_port = 443};
  std::vector<Bytes> frames{
      web.datagram(down), vxlan(9, Pair().datagram(down).insert(12, hex("8100 0005"))),
      Pair::wrap(down, packet::protocol::icmp, icmp(0, 0)),
      Pair::wrap(down, packet::protocol::icmp, icmp(3, 1)),
      ethernet(ip({.source = "fd00::2", .destination = "fd00::1", .protocol = packet::protocol::udp},
                  udp(53, 4000)))};
  for (const u8 flags : {0x02, 0x12, 0x14, 0x11, 0xff})
    frames.insert(frames.end(), {web.segment(up, flags), web.segment(down, flags, 1, 20)});
  for (const Bytes& frame : frames) {
    capture = CaptureWriter();
    capture.add(t0, frame);
    std::vector<Row> alone = rows();
    if (alone[0]["end_reason"] == "end_of_input") alone[0]["end_reason"] = "idle_timeout";
    capture.add(t0 + 1000 * second, frame);
    EXPECT_TRUE(rows_match({rows().front()}, alone));
  }
}

TEST_P(Invariance, AFullGpuLosesNothing) {
  settings.limits.round_records = 512;
  for (const std::size_t limit : {1, 20 << 20}) {
    settings.gpu_memory_limit = limit;
    expect_reference_result(capture_of(random_traffic({.keys = 300})));
  }
}

RUN_ON_EACH_DEVICE(Invariance);

/// Collects a flow's values as numbers.
struct Values {
  std::vector<double> all;

  template <class T>
  void operator()(const flow::Name& /*name*/, T value) {
    if constexpr (std::is_arithmetic_v<T>) all.push_back(static_cast<double>(value));
  }

  template <class T>
  void operator()(const flow::Name& /*name*/, flow::Maybe<T> value) {
    all.push_back(value.defined ? static_cast<double>(value.value) : -1);
  }
};

std::vector<double> values_of(const flow::Statistics& statistics) {
  Values values;
  const flow::Flow flow{.identity = {}, .life = {}, .statistics = statistics};
  flow::native::visit_columns({.flow = flow}, 0, values);
  flow::cicflowmeter::visit_columns({.flow = flow}, 0, values);
  return values.all;
}

TEST(Statistics, StretchesJoinToTheWholeInAnyGrouping) {
  for (u64 seed = 0; seed < 400; ++seed) {
    std::mt19937_64 random(seed);
    flow::Statistics whole;
    std::vector<flow::Statistics> stretches(1);
    packet::Observation packet{.time = t0};
    for (int count = 0; count < 120; ++count) {
      packet.time += static_cast<Nanoseconds>(random() % (random() % 12 == 0 ? 9000 : 3)) * ms;
      packet.side ^= random() % 6 == 0 ? 1 : 0;
      packet.payload_bytes = random() % 4 == 0 ? 0 : random() % 1500;
      packet.ip_bytes = packet.payload_bytes + 40;
      packet.tcp_flags = packet.ttl = packet.header_bytes = packet.traits = random();
      packet.window = random() % (1 + seed) == 0 ? random() : 0;
      const auto arrival = static_cast<flow::Arrival>(random() % 3);
      whole.add(packet, arrival);
      if (count != 0 && random() % (1 + seed % 20) == 0) stretches.emplace_back();
      stretches.back().add(packet, arrival);
    }
    while (stretches.size() > 1) {
      const auto at = stretches.begin() + static_cast<std::ptrdiff_t>(random() % (stretches.size() - 1));
      at->append(at[1]);
      stretches.erase(at + 1);
    }
    ASSERT_EQ(values_of(stretches[0]), values_of(whole)) << seed;
  }
}

}  // namespace
}  // namespace wiremill::test
