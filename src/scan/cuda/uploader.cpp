#include "scan/cuda/uploader.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "scan/cuda/fetch.hpp"

namespace wiremill::scanning::gpu {
namespace {

constexpr std::size_t pinned_bytes = std::size_t{72} << 20;
constexpr std::size_t min_buffer_bytes = std::size_t{128} << 10;
/// Each copy holds the bus for some microseconds beyond its bytes, so half this size costs an eighth of the
/// rate.
constexpr std::size_t max_buffer_bytes = std::size_t{2} << 20;

/// Shorter extents are cheaper to copy than to fetch. It also keeps the list of fetches within its buffer.
constexpr u32 min_fetched_bytes = 64;
/// One warp takes a fetch, so copies are not joined beyond this size.
constexpr u32 max_joined_bytes = 4096;

}  // namespace

Uploader::Uploader(ThreadPool& pool)
    : pool_(pool),
      buffer_bytes_(std::clamp(std::bit_floor(pinned_bytes / 2 / pool.worker_slots()), min_buffer_bytes,
                               max_buffer_bytes)),
      pinned_(cuda::allocate_pinned(2 * buffer_bytes_ * pool.worker_slots())),
      lanes_(pool.worker_slots()) {}

void Uploader::upload(const Window& window, u8* to, const cuda::Stream& user, const std::stop_token& stop) {
  const Round& round = *window.round;
  const bool is_scattered = round.is_scattered();
  const std::size_t step = buffer_bytes_ - (is_scattered ? buffer_bytes_ / 64 : 0);
  const auto send_step = [&](std::size_t index, unsigned worker) {
    pool_.give_way(worker);
    if (stop.stop_requested()) throw Cancelled();
    Lane& lane = lanes_[worker];
    const std::scoped_lock lock(lane.mutex);
    lane.half ^= 1;
    const std::span buffer(reinterpret_cast<u8*>(pinned_.get()) + (2 * worker + lane.half) * buffer_bytes_,
                           buffer_bytes_);
    const std::size_t at = index * step;
    const std::size_t size = smaller(step, window.size - at);
    if (is_scattered) round.list_extents(window.at + at, size, lane.extents);
    lane.sent[lane.half].wait();
    if (is_scattered) {
      send_extents(buffer, to + at, lane);
    } else {
      send(round, window.at + at, buffer.first(size), to + at, lane);
    }
    lane.stream.record(lane.sent[lane.half]);
  };
  pool_.for_each(divide_up(window.size, step), send_step, ThreadPool::Priority::background);
  for (Lane& lane : lanes_) {
    lane.stream.record(lane.reached);
    user.follow(lane.reached);
  }
}

void Uploader::send(const Round& round, u64 at, std::span<u8> buffer, u8* to, const Lane& lane) {
  if (round.bytes != nullptr) {
    std::memcpy(buffer.data(), round.bytes + at, buffer.size());
  } else {
    round.read(at, buffer);
  }
  lane.stream.copy(to, buffer.data(), buffer.size());
}

/// The GPU fetches the extents from where they lie, which saves the host a copy. Those that it cannot reach
/// are copied to the start of the buffer, and the list of fetches grows down from its end.
void Uploader::send_extents(std::span<u8> buffer, u8* to, const Lane& lane) {
  auto* const end = reinterpret_cast<Fetch*>(buffer.data() + buffer.size());
  Fetch* first = end;
  u8* copied = buffer.data();
  bool can_join = false;
  for (u32 at = 0; const Extent& extent : lane.extents) {
    if (extent.is_in_arena && extent.size >= min_fetched_bytes) {
      *--first = {.from = extent.bytes, .to = at, .size = extent.size};
      can_join = false;
    } else {
      if (!can_join) *--first = {.from = copied, .to = at, .size = 0};
      copied = std::copy_n(extent.bytes, extent.size, copied);
      first->size += extent.size;
      can_join = first->size < max_joined_bytes;
    }
    at += extent.size;
  }
  fetch(lane.stream, {first, end}, to);
}

void Uploader::wait() const {
  for (const Lane& lane : lanes_) cudaStreamSynchronize(lane.stream.get());
}

}  // namespace wiremill::scanning::gpu
