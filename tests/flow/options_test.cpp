// Sequences, early rows, chosen columns and filters.
#include <algorithm>
#include <set>

#include "support/flow_run.hpp"
#include "support/random_traffic.hpp"
#include "wiremill/error.hpp"

namespace wiremill::test {
namespace {

class Options : public OnEachDevice {
 protected:
  [[nodiscard]] FlowRun run_on(const Bytes& file) const {
    return run_flows(GetParam(), {in_memory(file)}, settings);
  }
};

TEST_P(Options, ASequenceHoldsTheFirstPacketsInTimeOrder) {
  settings.options.sequence = 3;
  capture.add(t0, pair.segment(down, packet::tcp::syn | packet::tcp::ack))
      .add(t0 + 750 * ms, pair.segment(down, 0, 1, 7));
  capture.add(t0 + 250 * ms, pair.segment(up, 0, 0, 100)).add(t0 + second, pair.segment(up, 0, 100, 1));
  capture.add(t0 + second, Pair{.server_port = 53}.datagram(down));
  for (const u32 round_records : {1U, 4096U}) {
    settings.limits.round_records = round_records;
    EXPECT_TRUE(rows_match(rows(), {{{"sequence_direction", "[-1, 1, -1]"},
                                     {"sequence_size", "[40, 140, 47]"},
                                     {"sequence_gap", "[0.0, 0.25, 0.5]"}},
                                    {{"sequence_direction", "[-1, 0, 0]"},
                                     {"sequence_size", "[38, 0, 0]"},
                                     {"sequence_gap", "[0.0, 0.0, 0.0]"}}}));
  }
}

TEST_P(Options, AnEarlyRowIsTheRowOfItsFirstPackets) {
  const std::vector<TimedFrame> frames = random_traffic({.seed = 5, .packets = 3000, .keys = 6});
  for (const unsigned early : {1U, 2U, 33U, 70U}) {
    settings.options = {.idle_timeout = 20, .active_timeout = 45, .sequence = early};
    settings.limits.round_records = 64 * early;
    const FlowRun whole = run_on(capture_of(frames));
    settings.options.early = early;
    const FlowRun cut = run_on(capture_of(frames));

    const auto first_packets = [&](const std::vector<Row>& rows) {
      std::multiset<std::string> all;
      for (const Row& row : rows) {
        all.insert(row.at("start_time") + row.at("sequence_size") + row.at("sequence_gap") +
                   std::to_string(std::min<u64>(std::stoul(row.at("packets")), early)));
      }
      return all;
    };
    EXPECT_EQ(first_packets(cut.rows), first_packets(whole.rows));
    for (const Row& row : cut.rows)
      EXPECT_EQ(row.at("end_reason") == "early", row.at("packets") == std::to_string(early));
    EXPECT_EQ(cut.stats.packets_in_flows + cut.stats.packets_skipped.at("after_early_row"),
              whole.stats.packets_in_flows);
  }
}

TEST_P(Options, AnEarlyRowSumsOnlyItsFirstPacketsAndDoesNotWaitForItsEnd) {
  settings.options.early = 5000;
  settings.limits.round_records = 8192;
  capture.add(t0, Pair{.client_port = 1}.datagram(up));
  for (int count = 0; count < 20'000; ++count)
    capture.add(t0 + count * ms, pair.datagram(count % 2 == 0, count < 5000 ? 10 : 20));
  EXPECT_TRUE(rows_match(
      rows(),
      {{{"src_port", "40000"}, {"payload_bytes", "50000"}, {"duration", "4.999"}, {"iat_max", "0.001"}},
       {{"src_port", "1"}}}));
}

TEST_P(Options, EachColumnAloneHasItsUsualValues) {
  const Bytes file = capture_of(random_traffic({.seed = 2, .packets = 300, .keys = 8}));
  for (const Layout layout : {Layout::native, Layout::cicflowmeter, Layout::nfstream}) {
    settings.options = {.layout = layout, .names = true, .sequence = 4};
    const std::vector<Row> all = run_on(file).rows;
    for (const auto& [name, value] : all.at(0)) {
      settings.options.columns = {name};
      const std::vector<Row> alone = run_on(file).rows;
      ASSERT_EQ(alone.at(0).size(), 1);
      ASSERT_TRUE(rows_match(all, alone)) << name_of(layout);
    }
  }
}

TEST_P(Options, AFilterGivesTheRowsOfTheFilteredCapture) {
  std::vector<TimedFrame> frames = random_traffic({.seed = 3, .packets = 3000, .keys = 40});
  settings.options.filter = "ip proto 6";
  const FlowRun filtered = run_on(capture_of(frames));
  const std::size_t refused = std::erase_if(frames, [](const TimedFrame& frame) {
    return frame.frame.substr(12, 2) != hex("0800") || frame.frame[23] != 6;
  });
  settings.options.filter = "";
  EXPECT_TRUE(rows_match(filtered.rows, run_on(capture_of(frames)).rows));
  EXPECT_EQ(filtered.stats.packets_skipped.at("filtered"), refused);
}

TEST_P(Options, WhatCannotWorkIsRefused) {
  capture.add(t0, pair.datagram(up));
  for (const FlowOptions& options :
       std::vector<FlowOptions>{{.filter = "tcp and and"},
                                {.accounting_mode = 1},
                                {.sequence = max_sequence + 1},
                                {.columns = {"pakets"}},
                                {.columns = {"packets", "packets"}},
                                {.columns = {"sequence_size"}},
                                {.columns = {"label"}},
                                {.layout = Layout::cicflowmeter_v4, .columns = {"ICMP Code"}}}) {
    settings.options = options;
    EXPECT_THROW(std::ignore = rows(), UsageError);
  }
}

RUN_ON_EACH_DEVICE(Options);

}  // namespace
}  // namespace wiremill::test
