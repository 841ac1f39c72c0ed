// The host's half of the Decoder.
#include <algorithm>
#include <bit>
#include <cstring>
#include <new>

#include "core/prefetch.hpp"
#include "flow/cuda/decoder.hpp"
#include "packet/trim.hpp"

namespace wiremill::flow::gpu {
namespace {

constexpr std::size_t pinned_bytes = std::size_t{72} << 20;
constexpr std::size_t min_buffer_bytes = std::size_t{128} << 10;
constexpr std::size_t max_buffer_bytes = std::size_t{2} << 20;

constexpr std::size_t most_bytes_per_frame = sizeof(StagedFrame) + packet::max_header_depth + sizeof(u32);

/// Appends the trimmed frames to `buffer` from `at` on, and returns their end.
u32 pack(const u8* bytes, std::span<const packet::Frame> frames, u32 position, std::byte* buffer, u32 at,
         u32* offsets, bool keep_link) {
  for (const packet::Frame& whole : frames) {
    const packet::Frame frame = packet::trim_to_headers(bytes, whole, keep_link);
    prefetch_ahead(buffer + at, 2048);
    *offsets++ = at;
    new (buffer + at) StagedFrame{.time = frame.time,
                                  .position = position++,
                                  .captured_bytes = frame.captured_bytes,
                                  .wire_bytes = frame.wire_bytes,
                                  .link = frame.link,
                                  .interface = frame.interface};
    at += sizeof(StagedFrame);
    // A constant size makes the copy a few instructions.
    if (frame.captured_bytes == packet::usual_trimmed_bytes) {
      std::memcpy(buffer + at, bytes + frame.offset, packet::usual_trimmed_bytes);
      at += round_up(packet::usual_trimmed_bytes, alignof(StagedFrame));
    } else {
      std::memcpy(buffer + at, bytes + frame.offset, frame.captured_bytes);
      at += round_up(frame.captured_bytes, alignof(StagedFrame));
    }
  }
  return at;
}

}  // namespace

Decoder::Decoder(DeviceMemory& memory, unsigned workers, const BackendOptions& options)
    : memory_(memory),
      options_(options),
      buffer_bytes_(
          std::clamp(std::bit_floor(pinned_bytes / 2 / workers), min_buffer_bytes, max_buffer_bytes)),
      pinned_(cuda::allocate_pinned(2 * buffer_bytes_ * workers)),
      arrived_(memory, buffer_bytes_ * workers),
      fragments_(memory),
      noted_(memory),
      lanes_(workers) {}

std::unique_ptr<Store> Decoder::make_store() {
  auto store = std::make_unique<Store>(memory_, options_.round_records, options_.annex.has_link);
  memory_.clear(store->counts.get(), sizeof(DecodeCounts));
  return store;
}

std::byte* Decoder::pinned_of(unsigned worker) const {
  return pinned_.get() + (2 * worker + lanes_[worker].half) * buffer_bytes_;
}

void Decoder::stage(Store& store, u32 position, const u8* bytes, std::span<const packet::Frame> frames,
                    unsigned worker) {
  Lane& lane = lanes_[worker];
  if (lane.store != &store) send(worker);
  lane.store = &store;
  lane.offsets.resize(buffer_bytes_ / sizeof(StagedFrame));
  while (!frames.empty()) {
    if (lane.count == 0) lane.copied[lane.half].wait();
    const std::size_t room = buffer_bytes_ - lane.bytes - lane.count * sizeof(u32);
    const auto fitting = frames.first(smaller(frames.size(), room / most_bytes_per_frame));
    lane.bytes = pack(bytes, fitting, position, pinned_of(worker), lane.bytes, &lane.offsets[lane.count],
                      options_.annex.has_link || options_.decode.measure == packet::Measure::wire);
    lane.count += fitting.size();
    position += fitting.size();
    frames = frames.subspan(fitting.size());
    if (room < 16 * most_bytes_per_frame) send(worker);
  }
}

void Decoder::flush() {
  for (unsigned worker = 0; worker < lanes_.size(); ++worker) send(worker);
}

}  // namespace wiremill::flow::gpu
