// wiremill-traffic writes captures for the demo and the benchmarks, and prints their totals as JSON.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <exception>
#include <iostream>
#include <string>

#include "traffic/generator.hpp"
#include "wiremill/output_file.hpp"

namespace wiremill::traffic {
namespace {

std::vector<Conversation> conversations_of(const std::string& shape, Wrapping wrapping, u64 seed) {
  if (shape == "everyday") return everyday_conversations(wrapping, seed);
  if (shape == "downloads") return downloads(wrapping, seed);
  if (shape == "probes") return probes(wrapping);
  return recorded_conversations(shape);
}

int run(int argc, char** argv) {
  CLI::App app("Write a capture of made-up or replayed traffic", "wiremill-traffic");
  std::string shape;
  std::string output;
  Plan plan;
  Wrapping wrapping;
  app.add_option("SHAPE", shape, "everyday, downloads, probes, one-flow, or a folder of captures to replay")
      ->required();
  app.add_option("OUTPUT", output, "The file to write, or - for standard output")->required();
  auto* size = app.add_option_group("Size")->require_option(1, 2);
  size->add_option("--bytes", plan.bytes, "Stop starting conversations at this size");
  size->add_option("--seconds", plan.seconds, "Stop starting conversations after this much capture time");
  app.add_option("--rate", plan.rate, "Conversations a second; for one-flow, packets")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--snap", plan.style.snap_length, "Keep this many bytes of each packet");
  app.add_option("--seed", plan.seed);
  app.add_flag("--pcapng", plan.style.pcapng);
  app.add_flag("--ipv6", wrapping.ipv6, "For everyday, downloads and probes");
  app.add_flag("--vxlan", wrapping.vxlan, "For everyday, downloads and probes");
  CLI11_PARSE(app, argc, argv);

  OutputFile file(output);
  const Emit emit = [&](std::string_view bytes) { file.write(bytes); };
  const Written written = shape == "one-flow"
                              ? generate_one_flow(plan, emit)
                              : generate(conversations_of(shape, wrapping, plan.seed), plan, emit);
  file.commit();
  (output == "-" ? std::cerr : std::cout)
      << fmt::format(R"({{"packets": {}, "ip_bytes": {}, "conversations": {}}})", written.packets,
                     written.ip_bytes, written.conversations)
      << '\n';
  return 0;
}

}  // namespace
}  // namespace wiremill::traffic

int main(int argc, char** argv) {
  try {
    return wiremill::traffic::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "wiremill-traffic: " << error.what() << '\n';
    return 1;
  }
}
