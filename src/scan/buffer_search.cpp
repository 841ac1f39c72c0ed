#include "scan/buffer_search.hpp"

#include <utility>

#include "core/placement.hpp"

namespace wiremill::scanning {

Device search_buffer(const Job& job, const Buffer& text, const std::function<void(const Found&)>& take) {
  auto round = std::make_shared<Round>();
  round->bytes = static_cast<const u8*>(text.data);
  if (text.size != 0) round->add({.size = text.size});
  Block downloaded;
  if (text.device == Device::gpu) {
    wait_for_gpu_input();
    if (job.resources.options.device == Device::cpu) {
      downloaded = copy_to(Device::cpu, job.resources, text.data, text.size);
      round->bytes = reinterpret_cast<const u8*>(downloaded.get());
    } else {
      round->place = Device::gpu;
    }
  }
  Pipeline pipeline(
      job, [&] { return std::exchange(round, nullptr); }, text.size, round->place == Device::gpu);
  while (const std::optional<Found> found = pipeline.next()) take(*found);
  return pipeline.device();
}

}  // namespace wiremill::scanning
