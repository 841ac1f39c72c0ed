#include "scan/cuda/uploader.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace wiremill::scanning::gpu {
namespace {

constexpr std::size_t pinned_bytes = std::size_t{72} << 20;
constexpr std::size_t min_buffer_bytes = std::size_t{128} << 10;
/// Each copy holds the bus for some microseconds beyond its bytes, so half this size costs an eighth of the
/// rate.
constexpr std::size_t max_buffer_bytes = std::size_t{2} << 20;

}  // namespace

Uploader::Uploader(ThreadPool& pool)
    : pool_(pool),
      buffer_bytes_(std::clamp(std::bit_floor(pinned_bytes / 2 / pool.worker_slots()), min_buffer_bytes,
                               max_buffer_bytes)),
      pinned_(cuda::allocate_pinned(2 * buffer_bytes_ * pool.worker_slots())),
      lanes_(pool.worker_slots()) {}

void Uploader::upload(const Window& window, u8* to, const cuda::Stream& user, const std::stop_token& stop) {
  const Round& round = *window.round;

  const auto send_step = [&](std::size_t index, unsigned worker) {
    pool_.give_way(worker);
    if (stop.stop_requested()) throw Cancelled();
    Lane& lane = lanes_[worker];
    const std::scoped_lock lock(lane.mutex);
    lane.half ^= 1;
    const std::size_t at = index * buffer_bytes_;
    const std::span buffer(reinterpret_cast<u8*>(pinned_.get()) + (2 * worker + lane.half) * buffer_bytes_,
                           smaller(buffer_bytes_, window.size - at));
    lane.sent[lane.half].wait();
    if (round.bytes != nullptr) {
      std::memcpy(buffer.data(), round.bytes + window.at + at, buffer.size());
    } else {
      round.read(window.at + at, buffer);
    }
    lane.stream.copy(to + at, buffer.data(), buffer.size());
    lane.stream.record(lane.sent[lane.half]);
  };
  pool_.for_each(divide_up(window.size, buffer_bytes_), send_step, ThreadPool::Priority::background);
  for (Lane& lane : lanes_) {
    lane.stream.record(lane.reached);
    user.follow(lane.reached);
  }
}

void Uploader::wait() const {
  for (const Lane& lane : lanes_) cudaStreamSynchronize(lane.stream.get());
}

}  // namespace wiremill::scanning::gpu
