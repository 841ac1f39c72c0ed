// The command line. This is the only file that includes CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <exception>
#include <new>
#include <string>

#include "command.hpp"
#include "devices_command.hpp"
#include "flows_command.hpp"
#include "process.hpp"
#include "terminal.hpp"
#include "wiremill/error.hpp"

namespace wiremill::cli {
namespace {

void add_common_options(CLI::App& command, CommonOptions& options) {
  command
      .add_option("-o,--output", options.output,
                  "A .parquet, .arrow, .csv or .jsonl file. Without it, a terminal gets a preview and a pipe "
                  "gets CSV")
      ->type_name("PATH");
  command.add_option("--format", options.format, "parquet, arrow, csv or jsonl, whatever the output's name")
      ->type_name("FORMAT");
  command.add_option("--stats", options.stats, "Write JSON about the run")->type_name("FILE");
  command.add_option("--device", options.device, "auto, cpu or gpu")
      ->type_name("DEVICE")
      ->capture_default_str();
  command.add_option("--threads", options.threads, "Worker threads; one for each core by default")
      ->check(CLI::Range(1U, max_threads).description(""))
      ->type_name("N");
  command
      .add_option("--gpu-memory", options.gpu_memory,
                  "Take at most this much GPU memory, such as 2GiB; the rest goes to host memory")
      ->transform(CLI::AsSizeValue(true).description(""))
      ->type_name("SIZE");
  command.add_flag("--quiet", options.quiet, "Show no progress bar and no summary");
}

CLI::App& add_flows(CLI::App& app, FlowsArguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("flows", "Turn packet captures into one row of features for each flow");
  FlowOptions& options = arguments.options;
  command
      .add_option("CAPTURE", arguments.captures,
                  "pcap or pcapng files, compressed or not; folders; - for standard input")
      ->required()
      ->type_name("");
  command.add_option("--idle-timeout", options.idle_timeout, "Seconds of silence that end a flow")
      ->type_name("S")
      ->capture_default_str();
  command
      .add_option("--active-timeout", options.active_timeout,
                  "Seconds after which a flow continues in a new row; 0 is never")
      ->type_name("S")
      ->capture_default_str();
  command
      .add_option("--key", options.key,
                  "Also tell flows apart by vlan, tunnel or interface (a list with commas)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("FIELDS");
  command.add_flag("--tunnels,!--no-tunnels", options.open_tunnels,
                   "Look inside tunnels (the default), or count each as one flow");
  return command;
}

Exit run(int argc, char** argv) {
  CLI::App app("wiremill: a fast engine for network data", "wiremill");
  app.set_version_flag("--version", "wiremill " + std::string(version()));
  CommonOptions common;
  FlowsArguments flows;
  CLI::App& flows_command = add_flows(app, flows);
  add_common_options(flows_command, common);
  const CLI::App& devices_command =
      *app.add_subcommand("devices", "Show the GPUs and vector instructions that were found");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Exit::done;
  } catch (const CLI::ParseError& error) {
    throw UsageError(std::string(error.what()) + " (see --help)");
  }
  if (flows_command) return run_flows(flows, common);
  if (devices_command) return run_devices();
  std::cerr << app.help();
  return Exit::usage;
}

Exit run_and_report(int argc, char** argv) {
  try {
    prepare_process();
    return run(argc, argv);
  } catch (const UsageError& error) {
    say(error.what());
    return Exit::usage;
  } catch (const std::bad_alloc&) {
    say("out of memory");
  } catch (const std::system_error& error) {
    say(std::string("the system refused a thread or a file: ") + error.what());
  } catch (const std::exception& error) {
    say(error.what());
  }
  return Exit::failed;
}

}  // namespace
}  // namespace wiremill::cli

int main(int argc, char** argv) { return static_cast<int>(wiremill::cli::run_and_report(argc, argv)); }
