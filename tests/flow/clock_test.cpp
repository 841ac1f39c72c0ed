// Captures whose timestamps cannot be trusted.
#include <algorithm>

#include "support/flow_run.hpp"
#include "support/random_traffic.hpp"

namespace wiremill::test {
namespace {

class Clock : public OnEachDevice {
 protected:
  /// The rows in no particular order, without the one column that depends on what else the capture holds.
  [[nodiscard]] std::vector<Row> row_set(const std::vector<TimedFrame>& frames) const {
    std::vector<Row> rows = run_flows(GetParam(), {in_memory(capture_of(frames))}, settings).rows;
    for (Row& row : rows) {
      if (row["end_reason"] == "end_of_input") row["end_reason"] = "idle_timeout";
    }
    std::ranges::sort(rows);
    return rows;
  }

  /// Short flows of four packets, ten a second, on ports from `first_port`.
  static std::vector<TimedFrame> steady(Nanoseconds start, u16 first_port, int flows) {
    std::vector<TimedFrame> frames;
    for (int flow = 0; flow < flows; ++flow) {
      const Pair pair{.client_port = static_cast<u16>(first_port + flow)};
      for (int step = 0; step < 4; ++step)
        frames.push_back(
            {.time = start + (flow * 100 + step * 330) * ms, .frame = pair.datagram(step % 2 == 0)});
    }
    std::ranges::sort(frames, {}, &TimedFrame::time);
    return frames;
  }

  static std::vector<Row> joined(std::vector<Row> rows, const std::vector<Row>& more) {
    rows.insert(rows.end(), more.begin(), more.end());
    std::ranges::sort(rows);
    return rows;
  }
};

TEST_P(Clock, DisorderUpToASecondChangesNothingWhereverRoundsEnd) {
  for (u64 seed = 1; seed <= 4; ++seed) {
    std::vector<TimedFrame> frames = random_traffic({.seed = seed, .packets = 1500});
    settings.limits.round_records = 4096;
    const std::vector<Row> expected = row_set(frames);
    shuffle_locally(frames, seed, 60);
    for (const u32 round_records : {64, 199, 4096}) {
      settings.limits.round_records = round_records;
      EXPECT_TRUE(rows_match(row_set(frames), expected))
          << "seed " << seed << ", rounds of " << round_records;
    }
  }
}

TEST_P(Clock, APacketIsPutBackAcrossSeveralRounds) {
  settings.limits.round_records = 4;
  const Pair pair;
  capture.add(t0 + second, pair.datagram(down));
  for (int count = 0; count < 13; ++count) capture.add(t0 + second, Pair{.client_port = 9}.datagram(up));
  capture.add(t0, pair.datagram(up));
  EXPECT_TRUE(rows_match({rows().back()}, {{{"src_port", "40000"}, {"packets", "2"}, {"duration", "1.0"}}}));
}

TEST_P(Clock, AStepBackOfMoreThanASecondStartsARow) {
  const Pair pair;
  for (const int at : {0, 5000, 10'000, 8999, 9500}) capture.add(t0 + at * ms, pair.datagram(at == 0));
  EXPECT_TRUE(rows_match(rows(), {{{"packets", "3"}, {"iat_min", "5.0"}, {"end_reason", "time_jump"}},
                                  {{"src_ip", "10.0.0.1"}, {"bwd_packets", "2"}, {"duration", "0.501"}}}));
}

TEST_P(Clock, AWildTimestampSpoilsNoOtherFlow) {
  settings.limits.round_records = 32;
  const std::vector<TimedFrame> clean = steady(t0, 10'000, 60);
  for (const Nanoseconds time : {Nanoseconds{0}, 2 * t0}) {
    const TimedFrame wild{.time = time, .frame = Pair().datagram(up)};
    const std::vector<Row> expected = joined(row_set(clean), row_set({wild}));
    for (const int at : {0, 31, 32, 63, 100, 240}) {
      std::vector<TimedFrame> frames = clean;
      frames.insert(frames.begin() + at, wild);
      EXPECT_TRUE(rows_match(row_set(frames), expected)) << time << " at " << at;
    }
  }
}

TEST_P(Clock, AWildLastTimestampDoesNotTimeOtherFlowsOut) {
  capture.add(t0, Pair().datagram(up))
      .add(t0, Pair().datagram(up))
      .add(2 * t0, Pair{.client_port = 9}.datagram(up));
  EXPECT_EQ(rows().front().at("end_reason"), "end_of_input");
}

TEST_P(Clock, JoinedCapturesGiveTheRowsOfEach) {
  settings.limits.round_records = 32;
  const std::vector<TimedFrame> first = steady(t0, 10'000, 60);
  for (const int shift : {-86'400, -10, -3, 0, 4, 86'400}) {
    const std::vector<TimedFrame> later = steady(t0 + shift * second, 20'000, 60);
    std::vector<TimedFrame> frames = first;
    frames.insert(frames.end(), later.begin(), later.end());
    EXPECT_TRUE(rows_match(row_set(frames), joined(row_set(first), row_set(later)))) << shift;
  }
}

TEST_P(Clock, TwoClocksThatTakeTurnsBothExpireTheirFlows) {
  settings.limits.round_records = 64;
  settings.options.idle_timeout = 2;
  const std::vector<TimedFrame> early = steady(second, 10'000, 400);
  const std::vector<TimedFrame> late = steady(t0, 20'000, 400);
  std::vector<TimedFrame> frames;
  for (std::size_t at = 0; at < early.size(); ++at) frames.insert(frames.end(), {early[at], late[at]});
  EXPECT_TRUE(rows_match(row_set(frames), joined(row_set(early), row_set(late))));
  EXPECT_LT(run_flows(GetParam(), {in_memory(capture_of(frames))}, settings).stats.peak_open_flows, 100);
}

TEST_P(Clock, ATimeThatCannotBeRepresentedIsSkipped) {
  capture = CaptureWriter({.pcapng = true});
  capture.add(t0, Pair().datagram(up))
      .add_ticks(~u64{0}, Pair().datagram(up), 0)
      .add(t0, Pair().datagram(down));
  const FlowRun result = run();
  EXPECT_TRUE(rows_match(result.rows, {{{"packets", "2"}}}));
  EXPECT_EQ(result.stats.packets_skipped.at("time_out_of_range"), 1);
  EXPECT_TRUE(result.stats.input.damage.empty());
}

TEST_P(Clock, TheEndsOfTimeOverflowNothing) {
  capture = CaptureWriter({.pcapng = true, .nanoseconds = true});
  settings.options = {.idle_timeout = INFINITY, .active_timeout = INFINITY};
  settings.limits.round_records = 1;
  for (const Nanoseconds time : {Nanoseconds{0}, Nanoseconds{1}, t0, end_of_time - 1, end_of_time})
    capture.add(time, Pair().datagram(up));
  EXPECT_TRUE(rows_match(rows(), {{{"packets", "3"}, {"iat_min", "1e-09"}}, {{"duration", "1e-09"}}}));
}

RUN_ON_EACH_DEVICE(Clock);

}  // namespace
}  // namespace wiremill::test
