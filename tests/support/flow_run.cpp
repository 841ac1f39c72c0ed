#include "support/flow_run.hpp"

#include "wiremill/devices.hpp"

namespace wiremill::test {

void append_rows(const Table& table, std::vector<Row>& rows) {
  for (std::size_t index = 0; index < table.rows(); ++index) {
    Row& row = rows.emplace_back();
    for (std::size_t column = 0; column < table.schema().size(); ++column) {
      row[table.schema()[column].name] = table.text(column, index);
    }
  }
}

FlowRun run_flows(Device device, const std::vector<CaptureInput>& inputs, const RunSettings& settings,
                  std::unique_ptr<capture::Stream> stream) {
  const Context context(
      {.device = device, .threads = settings.threads, .gpu_memory_limit = settings.gpu_memory_limit});
  flow::Engine engine(context, inputs, settings.options, settings.limits, {}, std::move(stream));
  FlowRun run;
  while (const std::optional<Table> table = engine.next()) append_rows(*table, run.rows);
  run.stats = engine.stats();
  EXPECT_EQ(run.stats.device, device);
  return run;
}

CaptureInput in_memory(const Bytes& capture) { return std::as_bytes(std::span(capture)); }

testing::AssertionResult rows_match(const std::vector<Row>& rows, const std::vector<Row>& expected) {
  if (rows.size() != expected.size())
    return testing::AssertionFailure() << rows.size() << " rows, not " << expected.size();
  for (std::size_t index = 0; index < rows.size(); ++index) {
    for (const auto& [name, value] : expected[index]) {
      const std::string& actual = rows[index].at(name);
      if (actual == value) continue;
      return testing::AssertionFailure()
             << "row " << index << " has " << name << " '" << actual << "', not '" << value << "'";
    }
  }
  return testing::AssertionSuccess();
}

void OnEachDevice::SetUp() {
  if (GetParam() == Device::gpu && !gpu_status().usable) GTEST_SKIP() << gpu_status().description;
}

Bytes Pair::wrap(bool from_client, u8 protocol, const Bytes& body) {
  const char* client = "10.0.0.1";
  const char* server = "10.0.0.2";
  return ethernet(ip({.source = from_client ? client : server,
                      .destination = from_client ? server : client,
                      .protocol = protocol},
                     body));
}

Bytes Pair::datagram(bool from_client, std::size_t size) const {
  return wrap(
      from_client, packet::protocol::udp,
      from_client ? udp(client_port, server_port, zeros(size)) : udp(server_port, client_port, zeros(size)));
}

Bytes Pair::segment(bool from_client, u8 flags, u32 sequence, std::size_t size) const {
  return wrap(from_client, packet::protocol::tcp,
              tcp({.source_port = from_client ? client_port : server_port,
                   .destination_port = from_client ? server_port : client_port,
                   .flags = flags,
                   .sequence = sequence},
                  zeros(size)));
}

}  // namespace wiremill::test
