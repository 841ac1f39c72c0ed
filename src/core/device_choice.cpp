#include "core/device_choice.hpp"

#include "core/resources.hpp"
#include "wiremill/devices.hpp"

#ifdef WIREMILL_WITH_CUDA
#include "core/cuda/start.hpp"
#endif

namespace wiremill {

DeviceChoice choose_device(Device asked, double seconds_saved) {
  // Measured on an H100 host.
  constexpr double job_seconds = 0.002;
  constexpr double start_seconds = 0.5;
  const bool pays = seconds_saved > job_seconds + (gpu_is_started() ? 0 : start_seconds);
  if (asked == Device::cpu || (asked == Device::automatic && !pays)) return {};
  const GpuStatus& gpu = gpu_status();
  if (asked == Device::gpu && !gpu.full) require_gpu();
#ifdef WIREMILL_WITH_CUDA
  if (gpu.usable && cuda::has_room_to_run()) return {.device = Device::gpu, .note = {}};
#endif
  return {.device = Device::cpu,
          .note = asked == Device::gpu ? "the GPU's memory is full, so the CPU does the work" : ""};
}

}  // namespace wiremill
