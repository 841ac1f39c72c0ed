#include "flow/device_choice.hpp"

#include "wiremill/error.hpp"

#ifdef WIREMILL_WITH_CUDA
#include "core/cuda/start.hpp"
#endif

namespace wiremill::flow {
namespace {

bool gpu_should_be_faster(unsigned threads, u64 plain_bytes) {
  constexpr double thread_seconds_saved_per_byte = 0.25e-9;
  constexpr double job_seconds = 0.005;
  constexpr double start_seconds = 0.5;
  const double saved = static_cast<double>(plain_bytes) * thread_seconds_saved_per_byte / threads;
  return saved > job_seconds + (gpu_is_started() ? 0 : start_seconds);
}

}  // namespace

DeviceChoice choose_device(Resources& resources, const BackendOptions& options, u64 plain_bytes) {
  const Device asked = resources.options.device;
  DeviceChoice choice;
  if (asked == Device::gpu ||
      (asked == Device::automatic && gpu_should_be_faster(resources.pool.threads(), plain_bytes))) {
    const GpuStatus& gpu = gpu_status();
    if (asked == Device::gpu && !gpu.usable && !gpu.full)
      throw DeviceError("no usable GPU: " + gpu.description);
#ifdef WIREMILL_WITH_CUDA
    if (gpu.usable && cuda::has_room_to_run()) {
      return {.device = Device::gpu, .backend = make_cuda_backend(resources, options)};
    }
#endif
    if (asked == Device::gpu) choice.note = "the GPU's memory is full, so the CPU does the work";
  }
  choice.backend = make_cpu_backend(resources, options);
  return choice;
}

}  // namespace wiremill::flow
