#pragma once

#include <functional>
#include <thread>

#include "wiremill/capture.hpp"

namespace wiremill::cli {

/// Shows progress on standard error while it lives, if that is a terminal and the run is not over at once.
class ProgressBar {
 public:
  ProgressBar(std::function<Progress()> poll, bool wanted);

 private:
  std::jthread painter_;
};

}  // namespace wiremill::cli
