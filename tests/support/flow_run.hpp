// Running the flow engine on a capture in memory, and looking at the result.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

#include "flow/engine.hpp"
#include "traffic/capture_writer.hpp"

namespace wiremill::test {

using namespace traffic;

inline constexpr Nanoseconds ms = 1'000'000;
inline constexpr Nanoseconds second = one_second;
inline constexpr Nanoseconds t0 = 1'700'000'000 * second;

/// Column name to value, as CSV spells it.
using Row = std::map<std::string, std::string>;

void append_rows(const Table& table, std::vector<Row>& rows);

struct RunSettings {
  FlowOptions options;
  flow::Limits limits{.round_records = 4096};
  unsigned threads = 2;
  std::size_t gpu_memory_limit = 0;
};

struct FlowRun {
  std::vector<Row> rows;
  FlowStats stats;
};

FlowRun run_flows(Device device, const std::vector<CaptureInput>& inputs, const RunSettings& settings = {},
                  std::unique_ptr<capture::Stream> stream = nullptr);

CaptureInput in_memory(const Bytes& capture);

/// Passes if there is one row for each of `expected`, in order, with the values that it names.
testing::AssertionResult rows_match(const std::vector<Row>& rows, const std::vector<Row>& expected);

/// Frames between a client, 10.0.0.1, and a server, 10.0.0.2.
struct Pair {
  u16 client_port = 40000;
  u16 server_port = 5000;

  [[nodiscard]] static Bytes wrap(bool from_client, u8 protocol, const Bytes& body);
  [[nodiscard]] Bytes datagram(bool from_client, std::size_t size = 10) const;
  [[nodiscard]] Bytes segment(bool from_client, u8 flags, u32 sequence = 0, std::size_t size = 0) const;
};

inline constexpr bool up = true;
inline constexpr bool down = false;

/// Runs each test on the CPU, and on the GPU if there is one.
class OnEachDevice : public testing::TestWithParam<Device> {
 protected:
  void SetUp() override;

  /// The flows of `capture`.
  [[nodiscard]] FlowRun run() const { return run_flows(GetParam(), {in_memory(capture.bytes())}, settings); }
  [[nodiscard]] std::vector<Row> rows() const { return run().rows; }

  /// Adds frames 10 ms apart.
  void play(const std::vector<Bytes>& frames) {
    for (const Bytes& frame : frames) capture.add(now += 10 * ms, frame);
  }

  Pair pair;
  Nanoseconds now = t0;
  CaptureWriter capture{{.nanoseconds = true}};
  RunSettings settings;
};

#define RUN_ON_EACH_DEVICE(suite)                                              \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(Device::cpu, Device::gpu), \
                           [](const auto& info) { return std::string(name_of(info.param)); })

}  // namespace wiremill::test
