#include "core/cuda/start.hpp"

#include <string>

#include "core/cuda/memory.hpp"
#include "core/cuda/runtime.hpp"

namespace wiremill::cuda {
namespace {

__global__ void probe() {}

std::string explain(cudaError_t error) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) return "no NVIDIA driver is installed";
  if (error == cudaErrorInsufficientDriver) {
    return "the NVIDIA driver supports CUDA " + std::to_string(driver / 1000) + ", and this build needs " +
           std::to_string(CUDART_VERSION / 1000);
  }
  if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorInvalidDeviceFunction) {
    return "this build has no code for the GPU's architecture";
  }
  return cudaGetErrorString(error);
}

}  // namespace

GpuStatus start() {
  cudaDeviceProp properties{};
  cudaFuncAttributes attributes{};
  cudaError_t error = cudaGetDeviceProperties(&properties, 0);
  if (error == cudaSuccess) error = cudaFuncGetAttributes(&attributes, probe);
  if (error == cudaSuccess && properties.memoryPoolsSupported == 0) error = cudaErrorNotSupported;
  if (error == cudaSuccess) return {.usable = true, .full = false, .description = properties.name};
  cudaGetLastError();
  return {.usable = false, .full = error == cudaErrorMemoryAllocation, .description = explain(error)};
}

std::vector<Gpu> list_gpus() {
  std::vector<Gpu> gpus;
  for (cudaDeviceProp found{};
       cudaGetDeviceProperties(&found, static_cast<int>(gpus.size())) == cudaSuccess;) {
    gpus.push_back({.name = found.name,
                    .memory_bytes = found.totalGlobalMem,
                    .compute_capability = std::to_string(found.major) + "." + std::to_string(found.minor)});
  }
  cudaGetLastError();
  return gpus;
}

bool has_room_to_run() { return available_bytes() > 0; }

}  // namespace wiremill::cuda
