#include "flow/device_choice.hpp"

#include "wiremill/devices.hpp"

#ifdef WIREMILL_WITH_CUDA
#include "core/cuda/start.hpp"
#endif

namespace wiremill::flow {
namespace {

bool gpu_should_be_faster(unsigned threads, u64 records) {
  // Measured on an H100 host. Reading the file costs both devices the same, and is left out.
  constexpr double cpu_thread_seconds_per_record = 120e-9;
  constexpr double gpu_thread_seconds_per_record = 25e-9;
  constexpr double gpu_seconds_per_record = 1.5e-9;
  constexpr double job_seconds = 0.002;
  constexpr double start_seconds = 0.5;
  const double saved_per_record = cpu_thread_seconds_per_record / threads -
                                  larger(gpu_thread_seconds_per_record / threads, gpu_seconds_per_record);
  return saved_per_record * static_cast<double>(records) >
         job_seconds + (gpu_is_started() ? 0 : start_seconds);
}

}  // namespace

DeviceChoice choose_device(Resources& resources, const BackendOptions& options, u64 plain_records) {
  const Device asked = resources.options.device;
  DeviceChoice choice;
  if (asked == Device::gpu ||
      (asked == Device::automatic && gpu_should_be_faster(resources.pool.threads(), plain_records))) {
    const GpuStatus& gpu = gpu_status();
    if (asked == Device::gpu && !gpu.full) require_gpu();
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
