#pragma once

#include <functional>

namespace wiremill::cli {

/// Makes a signal that ends the process remove unfinished outputs first, and lifts the soft limit on open
/// files, because captures that overlap in time are open together.
void prepare_process();

/// While it lives, the first signal to end the process calls `stop` instead, from the signal handler.
/// Repeats within a second are ignored.
class StopOnSignal {
 public:
  explicit StopOnSignal(std::function<void()> stop);
  StopOnSignal(const StopOnSignal&) = delete;
  StopOnSignal& operator=(const StopOnSignal&) = delete;
  ~StopOnSignal();

 private:
  std::function<void()> stop_;
};

}  // namespace wiremill::cli
