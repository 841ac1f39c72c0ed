// What code that includes no CUDA header may ask of the GPU.
#pragma once

#include "wiremill/devices.hpp"

namespace wiremill::cuda {

/// Call it once; gpu_status() does.
GpuStatus start();

/// Empty without a driver.
std::vector<Gpu> list_gpus();

/// Whether enough GPU memory is free for kernels to load and launch. Their data can live in host memory.
bool has_room_to_run();

}  // namespace wiremill::cuda
