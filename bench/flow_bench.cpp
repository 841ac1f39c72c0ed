// Times wiremill::flows from a cached file to a table in host memory, on each device that is present.
// usage: flow-bench [--benchmark_...] THREADS CAPTURE...
// The totals of each result are reported as counters, for the caller to check.
#include <benchmark/benchmark.h>

#include <cstdint>
#include <exception>
#include <filesystem>
#include <iostream>
#include <numeric>
#include <optional>
#include <span>
#include <string>

#include "wiremill/devices.hpp"
#include "wiremill/flow.hpp"

namespace {

double total(const wiremill::Flows& result, const char* column) {
  std::int64_t sum = 0;
  for (const wiremill::Table& batch : result.batches) {
    const auto values = batch.values<std::int64_t>(column);
    sum = std::accumulate(values.begin(), values.end(), sum);
  }
  return static_cast<double>(sum);
}

void time_flows(benchmark::State& state, const wiremill::Context& context,
                const std::filesystem::path& capture) {
  std::optional<wiremill::Flows> result;
  while (state.KeepRunning()) result = wiremill::flows(context, {capture});
  if (!result) return;
  state.counters["packets"] = total(*result, "packets");
  state.counters["ip_bytes"] = total(*result, "ip_bytes");
  state.counters["flows"] = static_cast<double>(result->stats.flows);
  state.SetLabel(std::string(name_of(result->stats.device)));
  state.SetItemsProcessed(static_cast<std::int64_t>(result->stats.packets_read));
}

void run(std::span<char*> arguments) {
  const auto threads = static_cast<unsigned>(std::stoul(arguments[0]));
  for (const auto device : {wiremill::Device::cpu, wiremill::Device::gpu}) {
    if (device == wiremill::Device::gpu && !wiremill::gpu_status().usable) continue;
    const wiremill::Context context({.device = device, .threads = threads});
    for (const std::filesystem::path capture : arguments.subspan(1)) {
      const std::string name = capture.filename().string() + "/" + std::string(name_of(device));
      // One iteration for each repetition keeps freeing the table out of the time.
      benchmark::RegisterBenchmark(name.c_str(), time_flows, context, capture)
          ->Iterations(1)
          ->UseRealTime()
          ->MeasureProcessCPUTime()
          ->Unit(benchmark::kMillisecond);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc < 3) {
    std::cerr << "usage: flow-bench [--benchmark_...] THREADS CAPTURE...\n(0 threads is one for each core)\n";
    return 2;
  }
  try {
    run(std::span(argv, argc).subspan(1));
  } catch (const std::exception& error) {
    std::cerr << "flow-bench: " << error.what() << '\n';
    return 1;
  }
}
