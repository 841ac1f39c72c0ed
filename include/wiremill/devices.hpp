#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace wiremill {

/// Of the first GPU that CUDA sees, which is the one that wiremill uses.
struct GpuStatus {
  bool usable = false;
  /// There is a GPU, but other programs have left too little of its memory to start.
  bool full = false;
  /// The GPU's name, or why there is none to use.
  std::string description;
};

/// Starts CUDA if there is a GPU, which takes a few tenths of a second once in a process.
const GpuStatus& gpu_status();

struct Gpu {
  std::string name;
  std::uint64_t memory_bytes = 0;
  std::string compute_capability;
};

struct Devices {
  /// That the process may use.
  unsigned cores = 0;
  std::vector<std::string> vector_instructions;
  std::vector<Gpu> gpus;
  GpuStatus gpu;
};

/// Starts CUDA as gpu_status() does.
Devices find_devices();

/// A few lines for a person, as `wiremill devices` prints them.
std::string describe(const Devices& devices);

/// The cudaStream_t that another library's GPU array must be ready on: operations wait for this stream before
/// they read their input, and have finished when they return. Throws DeviceError.
void* gpu_input_stream();

}  // namespace wiremill
