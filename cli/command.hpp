// What the subcommands share.
#pragma once

#include <cstdint>
#include <string>

#include "wiremill/context.hpp"

namespace wiremill::cli {

enum class Exit : std::uint8_t { done = 0, failed = 1, usage = 2, damaged_input = 3, matched = 4 };

struct CommonOptions {
  std::string device{name_of(ContextOptions{}.device)};
  unsigned threads = ContextOptions{}.threads;
  std::size_t gpu_memory = ContextOptions{}.gpu_memory_limit;
  std::string output;
  std::string format;
  std::string stats;
  bool quiet = false;

  [[nodiscard]] Context make_context() const {
    return Context({.device = parse_device(device), .threads = threads, .gpu_memory_limit = gpu_memory});
  }
};

}  // namespace wiremill::cli
