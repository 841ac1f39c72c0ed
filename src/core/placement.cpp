#include "core/placement.hpp"

#include "wiremill/devices.hpp"

#ifdef WIREMILL_WITH_CUDA
#include "core/cuda/download.hpp"
#endif

namespace wiremill {

// Without CUDA, require_gpu() and gpu_input_stream() throw.

Block allocate_on(Device device, Resources& resources, std::size_t bytes) {
  if (device == Device::gpu) {
    require_gpu();
#ifdef WIREMILL_WITH_CUDA
    return cuda::allocate_result(bytes);
#endif
  }
  return resources.memory->allocate(bytes);
}

Block copy_to(Device device, Resources& resources, [[maybe_unused]] const void* from, std::size_t bytes) {
  require_gpu();
  Block to = allocate_on(device, resources, bytes);
#ifdef WIREMILL_WITH_CUDA
  const cuda::Stream stream;
  if (device == Device::gpu || bytes < huge_page_bytes) {
    stream.copy(to.get(), static_cast<const std::byte*>(from), bytes);
    stream.wait();
  } else {
    cuda::Downloader(resources.pool).download(stream, static_cast<const std::byte*>(from), {to.get(), bytes});
  }
#endif
  return to;
}

void wait_for_gpu_input() {
  [[maybe_unused]] void* const stream = gpu_input_stream();
#ifdef WIREMILL_WITH_CUDA
  cuda::check(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)), "finish making the input");
#endif
}

}  // namespace wiremill
