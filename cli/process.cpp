#include "process.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <string_view>
#include <tuple>

#include "core/output_file.hpp"

namespace wiremill::cli {
namespace {

void end_by_signal(int number) {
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

}  // namespace

void prepare_process() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;  // As under nohup.
    action.sa_handler = end_by_signal;
    sigaction(number, &action, nullptr);
  }
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);  // The write then fails like one to a full disk.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

}  // namespace wiremill::cli
