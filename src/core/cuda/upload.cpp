#include "core/cuda/upload.hpp"

#include <algorithm>
#include <bit>

namespace wiremill::cuda {
namespace {

constexpr std::size_t pinned_bytes = std::size_t{72} << 20;
/// Each copy holds the bus for some microseconds beyond its bytes, so half this size costs an eighth of the
/// rate.
constexpr std::size_t max_buffer_bytes = std::size_t{2} << 20;

}  // namespace

Uploader::Uploader(ThreadPool& pool)
    : pool_(pool),
      buffer_bytes_(std::clamp(std::bit_floor(pinned_bytes / 2 / pool.worker_slots()), min_buffer_bytes,
                               max_buffer_bytes)),
      pinned_(allocate_pinned(2 * buffer_bytes_ * pool.worker_slots())),
      lanes_(pool.worker_slots()) {}

void Uploader::upload(std::size_t steps, const Fill& fill, const Stream& user, const std::stop_token& stop) {
  const auto send_step = [&](std::size_t index, unsigned worker) {
    pool_.give_way(worker);
    if (stop.stop_requested()) throw Cancelled();
    Lane& lane = lanes_[worker];
    const std::scoped_lock lock(lane.mutex);
    lane.half ^= 1;
    u8* const buffer = reinterpret_cast<u8*>(pinned_.get()) + (2 * worker + lane.half) * buffer_bytes_;
    lane.sent[lane.half].wait();
    const std::span<u8> to = fill(index, buffer);
    lane.stream.copy(to.data(), buffer, to.size());
    lane.stream.record(lane.sent[lane.half]);
  };
  pool_.for_each(steps, send_step, ThreadPool::Priority::background);
  for (Lane& lane : lanes_) {
    lane.stream.record(lane.reached);
    user.follow(lane.reached);
  }
}

void Uploader::wait() const {
  for (const Lane& lane : lanes_) cudaStreamSynchronize(lane.stream.get());
}

}  // namespace wiremill::cuda
