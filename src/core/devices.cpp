#include "wiremill/devices.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>

#include "core/resources.hpp"
#include "wiremill/error.hpp"

#ifdef WIREMILL_WITH_CUDA
#include "core/cuda/runtime.hpp"
#include "core/cuda/start.hpp"
#endif

namespace wiremill {
namespace {

std::atomic<pid_t> gpu_started_in = 0;

GpuStatus start_gpu() {
#ifdef WIREMILL_WITH_CUDA
  GpuStatus status = cuda::start();
  if (status.usable) gpu_started_in = getpid();
  return status;
#else
  return {.usable = false, .description = "this build has no CUDA support"};
#endif
}

std::vector<std::string> vector_instructions() {
  std::vector<std::string> found;
  [[maybe_unused]] const auto note = [&](const char* name, bool present) {
    if (present) found.emplace_back(name);
  };
#ifdef __x86_64__
  // NOLINTBEGIN(readability-implicit-bool-conversion): the built-in returns int in GCC and bool in Clang.
  note("SSE4.2", __builtin_cpu_supports("sse4.2"));
  note("AVX2", __builtin_cpu_supports("avx2"));
  note("AVX-512", __builtin_cpu_supports("avx512bw"));
  note("AVX-512 VBMI2", __builtin_cpu_supports("avx512vbmi2"));
  note("GFNI", __builtin_cpu_supports("gfni"));
  note("AES-NI", __builtin_cpu_supports("aes"));
  note("VPCLMULQDQ", __builtin_cpu_supports("vpclmulqdq"));
  // NOLINTEND(readability-implicit-bool-conversion)
#elif defined(__aarch64__)
  note("NEON", true);  // Part of the architecture.
#endif
  return found;
}

}  // namespace

unsigned usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return max_threads;  // More cores than the set holds.
  return CPU_COUNT(&cores);
}

const GpuStatus& gpu_status() {
  static const GpuStatus status = start_gpu();
  static const GpuStatus forked{.description =
                                    "this process was forked after CUDA had started; spawn it instead"};
  return status.usable && !gpu_is_started() ? forked : status;
}

bool gpu_is_started() { return gpu_started_in == getpid(); }

void require_gpu() {
  if (!gpu_status().usable) throw DeviceError("no usable GPU: " + gpu_status().description);
}

Devices find_devices() {
  Devices devices{.cores = usable_cores(), .vector_instructions = vector_instructions(), .gpu = gpu_status()};
#ifdef WIREMILL_WITH_CUDA
  devices.gpus = cuda::list_gpus();
#endif
  return devices;
}

std::string describe(const Devices& devices) {
  std::string text = fmt::format("CPU cores: {}\nVector instructions: {}\n", devices.cores,
                                 fmt::join(devices.vector_instructions, ", "));
  for (std::size_t index = 0; const Gpu& gpu : devices.gpus) {
    text += fmt::format("GPU {}: {}, {:.1f} GiB, compute capability {}\n", index++, gpu.name,
                        static_cast<double>(gpu.memory_bytes) / (1 << 30), gpu.compute_capability);
  }
  return text + (devices.gpu.usable ? "GPU in use: 0\n" : "No usable GPU: " + devices.gpu.description + '\n');
}

void* gpu_input_stream() {
  require_gpu();
#ifdef WIREMILL_WITH_CUDA
  static const auto* const stream = new cuda::Stream;  // Never freed: CUDA may shut down first.
  return stream->get();
#else
  return nullptr;
#endif
}

}  // namespace wiremill
