#include "progress_bar.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <utility>

#include "core/sleep.hpp"
#include "terminal.hpp"

namespace wiremill::cli {
namespace {

std::string describe(const Progress& progress, double seconds) {
  constexpr std::size_t bar_width = 20;
  const auto packets = static_cast<double>(progress.packets_read);
  const auto read = static_cast<double>(progress.bytes_read);
  const std::string counts = packets == 0 && read != 0 ? fmt::format("{:.2f} GB/s", read / 1e9 / seconds)
                                                       : fmt::format("{:.1f} M packets, {:.1f} M/s",
                                                                     packets / 1e6, packets / 1e6 / seconds);
  const auto total = static_cast<double>(progress.bytes_total.value_or(0));
  if (progress.packets_dropped != 0)
    return fmt::format("{}, {} dropped", counts, grouped_digits(progress.packets_dropped));
  if (total == 0 || read == 0) return fmt::format("{:.0f} MB, {}", read / 1e6, counts);
  const double share = std::min(1.0, read / total);
  return fmt::format("[{:<{}}] {:3.0f}%  {}, {:.0f} s left",
                     std::string(static_cast<std::size_t>(share * bar_width), '#'), bar_width, 100 * share,
                     counts, seconds * (1 - share) / share);
}

void paint(const std::string& line) {
  std::fputs(fmt::format("\r{}\x1b[K", line.substr(0, terminal_width(STDERR_FILENO) - 1)).c_str(), stderr);
}

}  // namespace

ProgressBar::ProgressBar(std::function<Progress()> poll, bool wanted) {
  if (!wanted || isatty(STDERR_FILENO) == 0) return;
  painter_ = std::jthread([poll = std::move(poll)](const std::stop_token& stop) {
    using namespace std::chrono;
    const auto started = steady_clock::now();

    bool painted = false;
    while (sleep_unless_stopped(stop, painted ? 200ms : 500ms)) {
      paint(describe(poll(), duration<double>(steady_clock::now() - started).count()));
      painted = true;
    }
    if (painted) paint("");
  });
}

}  // namespace wiremill::cli
