#include "wiremill/context.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include <random>

#include "core/resources.hpp"
#include "wiremill/error.hpp"

namespace wiremill {
namespace {

constexpr std::array<std::string_view, 3> device_names{"auto", "cpu", "gpu"};

}  // namespace

std::string_view name_of(Device device) { return device_names.at(static_cast<std::size_t>(device)); }

Device parse_device(std::string_view name) {
  const auto* found = std::ranges::find(device_names, name);
  if (found == device_names.end()) {
    throw UsageError(fmt::format("unknown device '{}': use auto, cpu or gpu", name));
  }
  return static_cast<Device>(found - device_names.begin());
}

Context::Context(const ContextOptions& options) {
  if (options.threads > max_threads) {
    throw UsageError(fmt::format("{} threads is more than the limit of {}", options.threads, max_threads));
  }
  resources_ = std::make_shared<Resources>(options, options.threads != 0 ? options.threads : usable_cores());
}

const ContextOptions& Context::options() const { return resources_->options; }

unsigned Context::threads() const { return resources_->pool.threads(); }

std::string_view version() { return WIREMILL_VERSION; }

u64 random_hash_seed() {
  std::random_device random;
  return u64{random()} << 32 | random();
}

}  // namespace wiremill
