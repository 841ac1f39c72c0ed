// The engine on a stream whose rounds end by the clock. Real interfaces are in tests/cli/test_live.py.
#include <set>

#include "support/flow_run.hpp"
#include "support/random_traffic.hpp"

namespace wiremill::test {
namespace {

/// Plays frames as an interface would, with a tick for each read, however quiet the link is.
class Replay final : public capture::Stream {
 public:
  static constexpr Nanoseconds tick = 900 * ms;

  Replay(std::vector<TimedFrame> frames, Nanoseconds end)
      : frames_(std::move(frames)), now_(frames_.front().time - 3 * tick), end_(end) {}

  bool read(u64 records, const capture::PartConsumer& consume) override {
    const Nanoseconds until = now_ + tick;
    for (; next_ < frames_.size() && frames_[next_].time <= until; ++next_) {
      if (records-- == 0) return true;
      const auto size = static_cast<u32>(frames_[next_].frame.size());
      const packet::Frame frame{.time = now_ = frames_[next_].time,
                                .captured_bytes = size,
                                .wire_bytes = size,
                                .link = packet::Link::ethernet};
      consume({.first_record = next_,
               .bytes = reinterpret_cast<const u8*>(frames_[next_].frame.data()),
               .frames = {&frame, 1}},
              0);
    }
    now_ = until;
    return now_ < end_;
  }

  [[nodiscard]] u64 records_read() const override { return next_; }
  [[nodiscard]] const CaptureReport& report() const override { return report_; }
  [[nodiscard]] std::optional<Nanoseconds> watermark() const override { return now_; }
  [[nodiscard]] Progress progress() const override { return {}; }

 private:
  std::vector<TimedFrame> frames_;
  std::size_t next_ = 0;
  Nanoseconds now_;
  Nanoseconds end_;
  CaptureReport report_;
};

class Live : public OnEachDevice {
 protected:
  /// Without what depends on when a row is written, or on when the input ends.
  static std::multiset<Row> comparable(std::vector<Row> rows) {
    for (Row& row : rows) {
      row.erase("id");
      if (row["end_reason"] == "end_of_input") row["end_reason"] = "idle_timeout";
    }
    return {rows.begin(), rows.end()};
  }
};

TEST_P(Live, TheSamePacketsGiveTheSameRowsAsFromAFile) {
  for (u64 seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    const std::vector<TimedFrame> frames = random_traffic({.seed = seed, .packets = 400, .keys = 12});
    settings.options = {
        .layout = std::array{Layout::native, Layout::cicflowmeter, Layout::nfstream}[seed % 3],
        .idle_timeout = 3,
        .active_timeout = 9,
        .names = true,
        .sequence = 5,
        .early = seed < 3 ? 0U : 3U};
    settings.limits.round_records = seed % 2 == 0 ? 8 : 1024;
    const FlowRun live =
        run_flows(GetParam(), {}, settings, std::make_unique<Replay>(frames, frames.back().time));
    settings.limits.round_records = 4096;
    const FlowRun stored = run_flows(Device::cpu, {in_memory(capture_of(frames))}, settings);
    EXPECT_TRUE(comparable(live.rows) == comparable(stored.rows));
    EXPECT_EQ(live.stats.packets_skipped, stored.stats.packets_skipped);
  }
}

TEST_P(Live, AFlowExpiresOnAQuietLink) {
  auto stream = std::make_unique<Replay>(std::vector<TimedFrame>{{.time = t0, .frame = Pair{}.datagram(up)}},
                                         end_of_time);
  flow::Engine engine(Context({.device = GetParam()}), {}, {}, settings.limits, {}, std::move(stream));
  const std::optional<Table> batch = engine.next();
  EXPECT_EQ(batch ? batch->text(batch->index_of("end_reason"), 0) : "", "idle_timeout");
}

RUN_ON_EACH_DEVICE(Live);

}  // namespace
}  // namespace wiremill::test
