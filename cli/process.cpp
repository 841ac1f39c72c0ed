#include "process.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <string_view>
#include <tuple>
#include <utility>

#include "wiremill/output_file.hpp"

namespace wiremill::cli {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<const std::function<void()>*> gentle_stop = nullptr;

constexpr Clock::rep never = 0;
std::atomic<Clock::rep> stopped_at = never;

void tell(std::string_view message) { std::ignore = write(STDERR_FILENO, message.data(), message.size()); }

bool stops_gently() {
  const auto* stop = gentle_stop.load();
  if (stop == nullptr) return false;
  const Clock::rep now = Clock::now().time_since_epoch().count();
  Clock::rep first = never;
  if (stopped_at.compare_exchange_strong(first, now)) {
    (*stop)();
    return true;
  }
  // `timeout` and sudo can deliver one request twice.
  return Clock::duration(now - first) < std::chrono::seconds(1);
}

void end_by_signal(int number) {
  if (number != SIGPIPE && stops_gently()) return;
  OutputFile::discard_all();
  // Otherwise a closed pipe means that the reader has seen enough, as with `| head`.
  if (number != SIGPIPE) {
    tell("\nwiremill: interrupted; no unfinished file was kept\n");
  } else if (stopped_at.load() != never) {
    tell(
        "\nwiremill: the pipe's reader has ended too, so the open flows are lost; -o FILE would keep them\n");
  }
  // Dying of the signal, and not by exit, is what makes a shell stop its loop.
  std::ignore = std::signal(number, SIG_DFL);
  std::ignore = std::raise(number);
}

void handle(int number) {
  struct sigaction action{};
  action.sa_handler = end_by_signal;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

}  // namespace

StopOnSignal::StopOnSignal(std::function<void()> stop) : stop_(std::move(stop)) {
  gentle_stop = &stop_;
  handle(
      SIGINT);  // A script's background job starts with it ignored, and is then sent it to end the capture.
}

StopOnSignal::~StopOnSignal() { gentle_stop = nullptr; }

void prepare_process() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) handle(number);  // It is under nohup.
  }
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);  // The write then fails like one to a full disk.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

}  // namespace wiremill::cli
