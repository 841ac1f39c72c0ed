#include "process.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>
#include <tuple>
#include <utility>

#include "core/output_file.hpp"

namespace wiremill::cli {
namespace {

std::atomic<const std::function<void()>*> gentle_stop = nullptr;

void end_by_signal(int number) {
  if (const auto* stop = number != SIGPIPE ? gentle_stop.exchange(nullptr) : nullptr) {
    (*stop)();
    return;
  }
  OutputFile::discard_all();
  // A closed pipe means that the reader has seen enough, as with `| head`.
  if (number != SIGPIPE) {
    constexpr std::string_view message = "\nwiremill: interrupted; no unfinished file was kept\n";
    std::ignore = write(STDERR_FILENO, message.data(), message.size());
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
