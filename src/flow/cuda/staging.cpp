// The host's half of the Decoder.
#include <algorithm>
#include <bit>
#include <cstring>

#include "flow/cuda/decoder.hpp"
#include "packet/header_extent.hpp"

namespace wiremill::flow::gpu {
namespace {

constexpr std::size_t pinned_bytes = std::size_t{72} << 20;
constexpr std::size_t min_buffer_bytes = std::size_t{128} << 10;
constexpr std::size_t max_buffer_bytes = std::size_t{2} << 20;

}  // namespace

Decoder::Decoder(DeviceMemory& memory, unsigned workers, const BackendOptions& options)
    : memory_(memory),
      options_(options),
      buffer_bytes_(
          std::clamp(std::bit_floor(pinned_bytes / 2 / workers), min_buffer_bytes, max_buffer_bytes)),
      pinned_(cuda::allocate_pinned(2 * buffer_bytes_ * workers)),
      arrived_(memory, buffer_bytes_ * workers),
      fragments_(memory),
      lanes_(workers) {}

std::unique_ptr<Store> Decoder::make_store() {
  auto store = std::make_unique<Store>(memory_, options_.round_records);
  streams_[0].fill_bytes(store->counts.get(), 0, 1);
  streams_[0].wait();
  return store;
}

std::byte* Decoder::pinned_of(unsigned worker) const {
  return pinned_.get() + (2 * worker + lanes_[worker].half) * buffer_bytes_;
}

void Decoder::stage(Store& store, u32 position, const u8* bytes, std::span<const packet::Frame> frames,
                    unsigned worker) {
  constexpr std::size_t most_for_one_frame = packet::max_header_depth + 2 * sizeof(StagedFrame);
  Lane& lane = lanes_[worker];
  if (lane.store != &store) send(worker);
  lane.store = &store;
  std::byte* pinned = pinned_of(worker);
  for (const packet::Frame& frame : frames) {
    if (lane.header_bytes + lane.frames.size() * sizeof(StagedFrame) + most_for_one_frame > buffer_bytes_) {
      send(worker);
      pinned = pinned_of(worker);
    }
    if (lane.frames.empty()) lane.copied[lane.half].wait();
    const u32 extent = packet::header_extent(bytes + frame.offset, frame);
    std::memcpy(pinned + lane.header_bytes, bytes + frame.offset, extent);
    StagedFrame& staged = lane.frames.emplace_back(StagedFrame{.frame = frame, .position = position++});
    staged.frame.offset = static_cast<u32>(lane.header_bytes);
    staged.frame.captured_bytes = extent;
    lane.header_bytes += extent;
  }
}

void Decoder::flush() {
  for (unsigned worker = 0; worker < lanes_.size(); ++worker) send(worker);
}

}  // namespace wiremill::flow::gpu
