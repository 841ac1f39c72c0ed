// Times the matcher beside Hyperscan and a full-table Aho-Corasick automaton, and checks that all agree.
#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <fstream>
#include <numeric>
#include <optional>

#include "core/placement.hpp"
#include "peers.hpp"
#include "wiremill/devices.hpp"
#include "wiremill/scan.hpp"
#include "workloads.hpp"

namespace wiremill::bench {
namespace {

struct Settings {
  std::string prose = "/usr/share/dictd/gcide.dict.dz";
  std::vector<std::string> kinds{set_kinds.begin(), set_kinds.end()};
  std::vector<std::size_t> sizes{100, 1000, 10'000, 300'000};
  std::size_t mib_per_thread = 128;
  std::filesystem::path folder = std::filesystem::temp_directory_path();
  bool with_hyperscan = true;
  bool with_full_table = true;
  bool save_lists = false;
};

struct Set {
  std::string kind;
  PatternList patterns;
  std::optional<Hyperscan> hyperscan;
  double hyperscan_seconds = 0;
  std::optional<FullTable> full_table;
};

double seconds_of(const std::function<void()>& work) {
  const auto started = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
}

void require(bool agree, const char* who) {
  if (!agree) throw std::runtime_error(std::string(who) + " found other matches than the CPU did");
}

/// The median GB/s of each. They take turns, because a shared machine's speed drifts.
std::vector<double> race(std::size_t bytes, const std::vector<std::function<void()>>& runners) {
  constexpr std::size_t most_turns = 7;
  constexpr double patience_seconds = 1.5;
  std::vector<std::vector<double>> times(runners.size());
  for (std::size_t turn = 0; turn < most_turns; ++turn) {
    for (std::size_t index = 0; index < runners.size(); ++index) {
      if (std::reduce(times[index].begin(), times[index].end()) < patience_seconds)
        times[index].push_back(seconds_of(runners[index]));
    }
  }
  std::vector<double> rates;
  for (std::vector<double>& own : times) {
    std::ranges::sort(own);
    rates.push_back(static_cast<double>(bytes) / 1e9 / own[(own.size() - 1) / 2]);
  }
  return rates;
}

u64 matches_in_file(const Context& context, const Matcher& matcher, const std::filesystem::path& path,
                    bool count) {
  ScanReader reader(context, matcher, {path}, {.count = count});
  while (reader.next()) {
  }
  return reader.stats().matches;
}

std::string time_gpu(const Settings& settings, const Matcher& matcher, std::string_view text,
                     const Counts& expected) {
  if (!gpu_status().usable) return " | |";
  static const Context gpu({.device = Device::gpu});
  const Block resident = copy_to(Device::gpu, gpu.resources(), text.data(), text.size());
  const Buffer buffer{.data = resident.get(), .size = text.size(), .device = Device::gpu};
  const std::filesystem::path path = settings.folder / "scan-bench.text";
  std::ofstream(path, std::ios::binary | std::ios::in |
                          (std::filesystem::exists(path) ? std::ios::out : std::ios::trunc))
      << text;
  sync();  // Writing back would compete with the timings.
  const u64 matches = std::reduce(expected.begin(), expected.end());
  const double in_place =
      race(text.size(), {[&] { require(matcher.count(gpu, buffer) == expected, "the GPU"); }})[0];
  const auto scan = [&](bool count) {
    return [&, count] { require(matches_in_file(gpu, matcher, path, count) == matches, "a file's scan"); };
  };
  const std::vector<double> from_file = race(text.size(), {scan(true), scan(false)});
  return fmt::format("{:.0f} | {:.1f} | {:.1f}", in_place, from_file[0], from_file[1]);
}

std::string time_full_table(const Set& set, const Matcher& matcher, const Context& cpu,
                            std::string_view text) {
  if (!set.full_table) return "";
  text = text.substr(0, 4 << 20);
  Counts counts;
  const double seconds = seconds_of([&] { counts = set.full_table->count(text); });
  require(counts == matcher.count(cpu, {.data = text.data(), .size = text.size()}), "the full table");
  return fmt::format("{:.3f}", static_cast<double>(text.size()) / 1e9 / seconds);
}

void time_set(const Settings& settings, const Context& cpu, const Set& set, std::string_view text) {
  std::unique_ptr<Matcher> compiled;
  const double compile_seconds = seconds_of([&] { compiled = std::make_unique<Matcher>(cpu, set.patterns); });
  const Matcher& matcher = *compiled;
  Counts ours;
  Counts theirs;
  std::vector<std::function<void()>> runners{
      [&] { ours = matcher.count(cpu, {.data = text.data(), .size = text.size()}); }};
  if (set.hyperscan) runners.emplace_back([&] { theirs = set.hyperscan->count(cpu.resources().pool, text); });
  const std::vector<double> rates = race(text.size(), runners);
  require(!set.hyperscan || theirs == ours, "Hyperscan");
  const std::string peer =
      set.hyperscan ? fmt::format("{:.2f} | {:.1f}", rates[1], rates[0] / rates[1]) : " |";
  fmt::print(
      "| {} | {} | {:.0f} | {} | {:.2f} | {} | {} | {:.3f} | {:.2f} | {:.1f} |\n", set.kind,
      set.patterns.size(),
      static_cast<double>(std::reduce(ours.begin(), ours.end())) * 1e6 / static_cast<double>(text.size()),
      time_gpu(settings, matcher, text, ours), rates[0], peer, time_full_table(set, matcher, cpu, text),
      compile_seconds, set.hyperscan_seconds, static_cast<double>(matcher.table_bytes()) / 1e6);
  std::ignore = std::fflush(stdout);
}

void save_lists(const Settings& settings, const Workloads& workloads) {
  for (const std::string& kind : settings.kinds) {
    for (const std::size_t size : settings.sizes) {
      std::ofstream file(settings.folder / fmt::format("{}-{}.txt", kind, size));
      const PatternList patterns = workloads.patterns(kind, size);
      for (std::size_t index = 0; index < size; ++index) file << patterns.label(index) << '\n';
    }
  }
}

void time_sets(const Settings& settings, const Workloads& workloads) {
  const Context cpu({.device = Device::cpu});
  ThreadPool& pool = cpu.resources().pool;
  const std::size_t bytes = settings.mib_per_thread * cpu.threads() << 20;
  const Block block = map_zeroed(bytes);
  const std::span text(reinterpret_cast<char*>(block.get()), bytes);
  fmt::print(
      "| Set | Patterns | Matches per MB | GPU, resident | GPU, file, counts | GPU, file, rows | CPU | "
      "Hyperscan | CPU over Hyperscan "
      "| Full table | "
      "Compile, s | Hyperscan's, s | Tables, MB |\n|---|---|---|---|---|---|---|---|---|---|---|---|---|\n");
  const std::size_t count = settings.kinds.size() * settings.sizes.size();
  // The peers compile slowly and on one thread, so several sets are prepared at once.
  for (std::size_t first = 0; first < count; first += cpu.threads()) {
    std::vector<Set> sets(smaller<std::size_t>(cpu.threads(), count - first));
    pool.for_each(sets.size(), [&](std::size_t index, unsigned) {
      Set& set = sets[index];
      set.kind = settings.kinds[(first + index) / settings.sizes.size()];
      set.patterns = workloads.patterns(set.kind, settings.sizes[(first + index) % settings.sizes.size()]);
      if (settings.with_hyperscan)
        set.hyperscan_seconds = seconds_of([&] { set.hyperscan.emplace(set.patterns); });
      if (settings.with_full_table) set.full_table.emplace(set.patterns);
    });
    for (const Set& set : sets) {
      workloads.fill_text(pool, set.kind, set.patterns, text);
      time_set(settings, cpu, set, {text.data(), text.size()});
    }
  }
  std::filesystem::remove(settings.folder / "scan-bench.text");
}

int run(int argc, char** argv) {
  Settings settings;
  CLI::App app("Times the matcher beside its peers. Rates are GB/s.");
  app.add_option("--prose", settings.prose, "A file of real text")
      ->envname("WIREMILL_PROSE")
      ->capture_default_str();
  app.add_option("--kinds", settings.kinds)->check(CLI::IsMember(settings.kinds));
  app.add_option("--sizes", settings.sizes)->capture_default_str();
  app.add_option("--mib-per-thread", settings.mib_per_thread, "The text's size")->capture_default_str();
  app.add_option("--folder", settings.folder, "For files");
  app.add_flag("!--no-hyperscan", settings.with_hyperscan);
  app.add_flag("!--no-full-table", settings.with_full_table);
  app.add_flag("--save-lists", settings.save_lists, "Only write the sets to the folder");
  CLI11_PARSE(app, argc, argv);
  const Workloads workloads(settings.prose);
  (settings.save_lists ? save_lists : time_sets)(settings, workloads);
  return 0;
}

}  // namespace
}  // namespace wiremill::bench

int main(int argc, char** argv) {
  try {
    return wiremill::bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
