#include "wiremill/context.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "core/resources.hpp"
#include "wiremill/error.hpp"

#ifdef WIREMILL_WITH_CUDA
#include "core/cuda/start.hpp"
#endif

namespace wiremill {
namespace {

constexpr std::array<std::string_view, 3> device_names{"auto", "cpu", "gpu"};

std::atomic<bool> gpu_started = false;

unsigned usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return max_threads;  // More cores than the set holds.
  return CPU_COUNT(&cores);
}

GpuStatus start_gpu() {
#ifdef WIREMILL_WITH_CUDA
  GpuStatus status = cuda::start();
  gpu_started = status.usable;
  return status;
#else
  return {.usable = false, .description = "this build has no CUDA support"};
#endif
}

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

const GpuStatus& gpu_status() {
  static const GpuStatus status = start_gpu();
  return status;
}

bool gpu_is_started() { return gpu_started; }

std::string_view version() { return WIREMILL_VERSION; }

}  // namespace wiremill
