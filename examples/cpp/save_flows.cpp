// Saves a capture's flows, and prints how many packets the busiest one has.
#include <algorithm>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <iostream>
#include <wiremill/flow.hpp>
#include <wiremill/io.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: save_flows CAPTURE OUTPUT.parquet\n";
    return 2;
  }
  const wiremill::Context context;  // The device and the threads.
  wiremill::FlowReader reader(context, {std::filesystem::path(argv[1])}, {.idle_timeout = 60});
  const auto sink =
      wiremill::open_table_writer(context, reader.schema(), argv[2], wiremill::table_format_of(argv[2]));

  std::int64_t most = 0;
  while (const auto batch = reader.next()) {
    most = std::max(most, std::ranges::max(batch->values<std::int64_t>("packets")));
    sink->write(*batch);
  }
  sink->finish();

  for (const wiremill::Damage& damage : reader.stats().input.damage) std::cerr << damage.message() << '\n';
  std::cout << "the busiest flow has " << most << " packets\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
