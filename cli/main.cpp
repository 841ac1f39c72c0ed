// The command line. This is the only file that includes CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <climits>
#include <exception>
#include <new>
#include <string>

#include "cluster_command.hpp"
#include "command.hpp"
#include "devices_command.hpp"
#include "flows_command.hpp"
#include "process.hpp"
#include "quantiles_command.hpp"
#include "scan_command.hpp"
#include "terminal.hpp"
#include "wiremill/error.hpp"

namespace wiremill::cli {
namespace {

CLI::Option* add_list(CLI::App& command, const std::string& name, std::vector<std::string>& list,
                      const std::string& help) {
  return command.add_option(name, list, help)->delimiter(',')->allow_extra_args(false);
}

CLI::Option* add_count(CLI::App& command, const std::string& name, unsigned& count, unsigned most,
                       const std::string& help) {
  return command.add_option(name, count, help)->check(CLI::Range(1U, most).description(""))->type_name("N");
}

void add_common_options(CLI::App& command, CommonOptions& options) {
  command.option_defaults()->group("Options");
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
  add_count(command, "--threads", options.threads, max_threads,
            "Worker threads; one for each core by default");
  command
      .add_option("--gpu-memory", options.gpu_memory,
                  "Take at most this much GPU memory, such as 2GiB; the rest goes to host memory")
      ->transform(CLI::AsSizeValue(true).description(""))
      ->type_name("SIZE");
  command.add_flag("--quiet", options.quiet, "Show no progress bar and no summary");
}

/// Returns the option that names an interface.
CLI::Option* add_capture_options(CLI::App& command, CLI::Option* captures, std::string& filter,
                                 LiveInput& live) {
  command.add_option("--filter", filter, "Take only the packets that a BPF expression passes, as in tcpdump")
      ->type_name("BPF");
  CLI::Option* interface = command.add_option("-i,--interface", live.interface, "Capture live, until Ctrl-C")
                               ->type_name("NAME")
                               ->excludes(captures);
  command.add_option("--duration", live.duration, "End the live capture after this many seconds")
      ->type_name("S")
      ->needs(interface);
  command.add_option("--buffer", live.buffer_bytes, "The kernel's buffer for a live capture, such as 512MiB")
      ->transform(CLI::AsSizeValue(true).description(""))
      ->type_name("SIZE")
      ->needs(interface);
  return interface;
}

void add_input_options(CLI::App& command, FlowsArguments& arguments) {
  command.option_defaults()->group("Input");
  CLI::Option* captures =
      command
          .add_option("CAPTURE", arguments.captures,
                      "pcap or pcapng files, compressed or not; folders; - for standard input")
          ->type_name("");
  CLI::Option* interface = add_capture_options(command, captures, arguments.options.filter, arguments.live);
  add_count(command, "--rotate", arguments.rotate_seconds, INT_MAX,
            "Start a new output file every S seconds; -o may hold %Y, %H and so on")
      ->type_name("S")
      ->needs(interface);
}

void add_timeouts(CLI::App& command, FlowOptions& options) {
  command.add_option("--idle-timeout", options.idle_timeout, "Seconds of silence that end a flow")
      ->type_name("S")
      ->capture_default_str();
  command
      .add_option("--active-timeout", options.active_timeout,
                  "Seconds after which a flow continues in a new row; 0 is never. 1800, or 120 in "
                  "CICFlowMeter's layouts")
      ->type_name("S");
}

void add_flow_options(CLI::App& command, FlowOptions& options) {
  command.option_defaults()->group("What a flow is");
  add_timeouts(command, options);
  add_list(command, "--key", options.key,
           "Also tell flows apart by vlan, tunnel or interface (a list with commas)")
      ->type_name("FIELDS");
  command.add_flag_function(
      "--tunnels,!--no-tunnels", [&options](std::int64_t count) { options.open_tunnels = count > 0; },
      "Look inside tunnels, or count each as one flow. On, except in CICFlowMeter's layouts");
  add_count(command, "--early", options.early, INT_MAX,
            "Give out each row as soon as it has N packets, and skip the rest of them");
}

void add_column_options(CLI::App& command, FlowsArguments& arguments) {
  command.option_defaults()->group("Columns");
  FlowOptions& options = arguments.options;
  command
      .add_option("--layout", arguments.layout,
                  "native, cicflowmeter, cicflowmeter-v4 or nfstream: whose columns and rules to use")
      ->type_name("NAME")
      ->capture_default_str();
  command
      .add_option(
          "--accounting-mode", options.accounting_mode,
          "With nfstream, sizes are of the frame (0), the IP packet (1), its contents (2) or the payload (3)")
      ->type_name("MODE")
      ->capture_default_str();
  add_list(command, "--columns", options.columns,
           "Compute only these columns, in this order (a list with commas)")
      ->type_name("NAMES");
  command.add_flag(
      "--names", options.names,
      "Add the TLS or QUIC server name, ALPN, JA4, the DNS query, the HTTP host and Community ID");
  add_count(command, "--sequence", options.sequence, max_sequence,
            "Add the directions, sizes and gaps of the first N packets");
  command
      .add_option("--model", arguments.model,
                  "Add each flow's cluster and its distance from it, by a model from `cluster`")
      ->type_name("FILE");
  CLI::Option* labels = command
                            .add_option("--labels", arguments.labels,
                                        "Add a label from a schedule: a table of label, start, end, src_ip, "
                                        "dst_ip, src_port, dst_port, protocol")
                            ->type_name("FILE");
  command
      .add_option("--timezone", arguments.label_options.timezone,
                  "The zone of the schedule's times, such as UTC, America/Halifax or -03:00")
      ->type_name("ZONE")
      ->needs(labels);
  command
      .add_option("--default-label", arguments.label_options.default_label, "For flows that no rule matches")
      ->type_name("TEXT")
      ->capture_default_str()
      ->needs(labels);
}

CLI::App& add_flows(CLI::App& app, FlowsArguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("flows", "Turn packet captures into one row of features for each flow");
  add_input_options(command, arguments);
  add_flow_options(command, arguments.options);
  add_column_options(command, arguments);
  return command;
}

CLI::Option* add_pattern_options(CLI::App& command, ScanArguments& arguments) {
  command.option_defaults()->group("Patterns");
  CLI::Option* patterns = command
                              .add_option("--patterns", arguments.patterns,
                                          "A file with one pattern a line: text as it is, hex:4d5a, or "
                                          "name:NAME before text:... or hex:...")
                              ->type_name("LIST");
  command.add_flag("--ignore-case", arguments.matcher.ignore_case, "Of ASCII letters")->needs(patterns);
  command
      .add_flag("--count", arguments.options.count,
                "Give one row for each file and pattern, with the number of matches")
      ->needs(patterns);
  command
      .add_option("--reassembly-memory", arguments.options.reassembly_bytes,
                  "For TCP streams and IP fragments; 1GiB by default")
      ->transform(CLI::AsSizeValue(true).description(""))
      ->type_name("SIZE")
      ->needs(patterns);
  return patterns;
}

void add_signature_options(CLI::App& command, ScanArguments& arguments, CLI::Option* patterns) {
  command.option_defaults()->group("Signatures");
  const auto add_repeatable = [&](const std::string& name, std::vector<std::string>& list,
                                  const std::string& help) {
    return command.add_option(name, list, help + "; repeatable")->allow_extra_args(false)->excludes(patterns);
  };
  add_repeatable("--clamav", arguments.clamav, "A ClamAV database or a folder of them")->type_name("DB");
  CLI::Option* yara = add_repeatable("--yara", arguments.yara,
                                     "A file or folder of rules for YARA " + std::string(libyara_version()))
                          ->type_name("[NAMESPACE:]RULES");
  add_repeatable("--define", arguments.define, "An external variable of YARA")
      ->type_name("NAME=VALUE")
      ->needs(yara);
  FindingOptions& options = arguments.finding_options;
  add_count(command, "--max-depth", options.max_depth, 64, "Of archives within archives")
      ->capture_default_str()
      ->excludes(patterns);
  add_count(command, "--max-expansion", options.max_expansion, 1'000'000,
            "A file may unpack to N times its size, or to 256 MiB if that is more")
      ->capture_default_str()
      ->excludes(patterns);
  command
      .add_option("--file-memory", options.file_memory,
                  "For files that a rule must see in one piece; 4GiB by default")
      ->transform(CLI::AsSizeValue(true).description(""))
      ->type_name("SIZE")
      ->excludes(patterns);
}

CLI::App& add_scan(CLI::App& app, ScanArguments& arguments) {
  CLI::App& command = *app.add_subcommand(
      "scan", "Find patterns in files and traffic, or judge files by ClamAV's and YARA's rules");
  command.add_option("PATH", arguments.paths, "Files, captures, folders; - for standard input")
      ->required()
      ->type_name("");
  command.add_flag("--raw", arguments.options.raw,
                   "Scan the bytes as they are stored: no traffic of captures, and no members of archives");
  command.add_flag("--fail-on-match", arguments.fails_on_match, "Exit with status 4 if anything is found");
  add_signature_options(command, arguments, add_pattern_options(command, arguments));
  return command;
}

void add_table_input(CLI::App& command, QuantilesArguments& arguments) {
  command.option_defaults()->group("Input");
  CLI::Option* inputs = command
                            .add_option("INPUT", arguments.inputs,
                                        "Tables, captures or saved sketches (.json); - or nothing for "
                                        "standard input, which may also be plain numbers")
                            ->type_name("");
  InputOptions& input = arguments.input_options;
  command.add_flag(
      "--packets", input.packets,
      "Take a capture's packets in place of its flows: size, gap, time, addresses, ports, protocol");
  add_capture_options(command, inputs, input.flows.filter, arguments.live);
  add_timeouts(command, input.flows);
  command.add_flag("--names", input.flows.names,
                   "Give flows their server_name, dns_query and so on, for --by");
  command
      .add_option("--decimal", arguments.options.decimal,
                  "The decimal mark, . or , where the cells leave it open")
      ->type_name("MARK");
  command
      .add_option("--timezone", arguments.options.timezone,
                  "Of times that name none, such as UTC, America/Halifax or -03:00")
      ->type_name("ZONE");
}

void add_method_options(CLI::App& command, QuantilesArguments& arguments) {
  command.option_defaults()->group("Method");
  QuantileOptions& options = arguments.options;
  CLI::Option* sketch = command.add_flag_callback(
      "--sketch", [&options] { options.sketch = true; },
      "Estimate in bounded memory. The default for pipes, interfaces and windows");
  command
      .add_flag_callback(
          "--exact", [&options] { options.sketch = false; }, "Select exact values. The default for files")
      ->excludes(sketch);
  command
      .add_option("--relative-error", options.relative_error,
                  "The sketch's bound, from 0.00034; 0.01 by default")
      ->type_name("E");
  command
      .add_option("--interpolation", arguments.interpolation,
                  "none gives the value of rank ceil(q n); linear is as in NumPy")
      ->type_name("KIND")
      ->capture_default_str();
  command
      .add_option("--save-sketch", arguments.save_sketch, "Save the sketches as OTLP JSON, to merge later")
      ->type_name("FILE.json");
  command
      .add_option("--memory", options.memory_bytes,
                  "For exact values; the rest goes to a file in TMPDIR. 1GiB by default")
      ->transform(CLI::AsSizeValue(true).description(""))
      ->type_name("SIZE");
}

void add_window_options(CLI::App& command, QuantileOptions& options) {
  command.option_defaults()->group("Windows");
  command.add_option("--window", options.window, "Give quantiles for each window of S seconds")
      ->type_name("S");
  command.add_option("--step", options.step, "Start a window every S seconds, so that windows slide")
      ->type_name("S");
  command
      .add_option("--time", options.time, "The column of times; end_time, time, timestamp or ts by default")
      ->type_name("COLUMN");
  command
      .add_option("--lateness", options.lateness,
                  "Keep a stream's window open for rows that are up to S seconds out of order")
      ->type_name("S");
}

CLI::App& add_quantiles(CLI::App& app, QuantilesArguments& arguments) {
  CLI::App& command = *app.add_subcommand(
      "quantiles", "Compute medians and tails of tables, captures and streams, by group and by window");
  command.option_defaults()->group("What to compute");
  command
      .add_option("-c,--column", arguments.options.columns, "Repeatable; by default all that hold numbers")
      ->allow_extra_args(false)
      ->type_name("NAME");
  add_list(command, "-q,--quantile", arguments.quantiles,
           "From 0 to 1, with commas; 0,0.5,0.9,0.99,0.999,1 by default")
      ->type_name("LIST");
  add_list(command, "--by", arguments.options.by, "Columns that tell groups apart (a list with commas)")
      ->type_name("KEYS");
  add_method_options(command, arguments);
  add_window_options(command, arguments.options);
  add_table_input(command, arguments);
  return command;
}

CLI::App& add_cluster(CLI::App& app, ClusterArguments& arguments) {
  CLI::App& command = *app.add_subcommand(
      "cluster", "Group flows or the rows of a table by k-means, and find those that fit no group");
  ClusterOptions& options = arguments.options;
  command.option_defaults()->group("Input");
  command.add_option("INPUT", arguments.inputs, "Tables or captures; - for standard input")
      ->required()
      ->type_name("");
  add_timeouts(command, arguments.input_options.flows);
  command.add_option("--decimal", options.decimal, "The decimal mark, . or , where the cells leave it open")
      ->type_name("MARK");
  CLI::Option* model =
      command.add_option("--model", arguments.model, "Assign the rows by a saved model, and fit nothing")
          ->type_name("FILE");

  command.option_defaults()->group("Fitting");
  for (CLI::Option* option :
       {command
            .add_option("-k,--clusters", arguments.clusters,
                        "A number, or several to compare, such as 2-12 or 4,8,16")
            ->type_name("K")
            ->capture_default_str(),
        add_list(
            command, "--columns", options.columns,
            "The features (a list with commas). By default all numbers but addresses, ports, times and codes")
            ->type_name("NAMES"),
        command.add_option("--scale", arguments.scale, "none, standard, or log and then standard")
            ->type_name("KIND")
            ->capture_default_str(),
        command.add_option("--weights", options.weights, "A column of sample weights")->type_name("NAME"),
        command.add_option("--seed", options.fit.seed, "The same seed gives the same result")
            ->type_name("N")
            ->capture_default_str(),
        add_count(command, "--starts", options.fit.starts, 10'000, "Keep the best of N starts")
            ->capture_default_str(),
        add_count(command, "--max-iterations", options.fit.max_iterations, INT_MAX, "Of each start")
            ->capture_default_str(),
        command
            .add_option("--tolerance", options.fit.tolerance,
                        "Stop when the centres' squared moves are this share of the variance")
            ->type_name("T")
            ->capture_default_str(),
        command.add_option("--save-model", arguments.save_model, "Save the centres and the scaling as JSON")
            ->type_name("FILE"),
        command
            .add_option("--memory", options.memory_bytes,
                        "For rows and features; half of the machine's by default")
            ->transform(CLI::AsSizeValue(true).description(""))
            ->type_name("SIZE")})
    option->excludes(model);
  return command;
}

Exit run(int argc, char** argv) {
  CLI::App app("wiremill: a fast engine for network data", "wiremill");
  app.set_version_flag("--version", "wiremill " + std::string(version()));
  CommonOptions common;
  FlowsArguments flows;
  CLI::App& flows_command = add_flows(app, flows);
  add_common_options(flows_command, common);
  ScanArguments scan;
  CLI::App& scan_command = add_scan(app, scan);
  add_common_options(scan_command, common);
  QuantilesArguments quantiles;
  CLI::App& quantiles_command = add_quantiles(app, quantiles);
  add_common_options(quantiles_command, common);
  ClusterArguments cluster;
  CLI::App& cluster_command = add_cluster(app, cluster);
  add_common_options(cluster_command, common);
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
  if (scan_command) return run_scan(scan, common);
  if (quantiles_command) return run_quantiles(quantiles, common);
  if (cluster_command) return run_cluster(cluster, common);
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
