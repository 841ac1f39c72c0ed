#pragma once

#include <array>
#include <atomic>
#include <span>
#include <vector>

#include "core/cuda/memory.hpp"
#include "flow/backend.hpp"

namespace wiremill::flow::gpu {

using cuda::DeviceArray;
using cuda::DeviceMemory;
using cuda::Stream;
using packet::Packet;

struct DecodeCounts {
  std::array<u32, packet::skip_names.size()> skipped;
  u32 fragments;
};

/// Few, because streams share the driver's hardware queues with the one that folds.
inline constexpr std::size_t upload_streams = 3;

struct Store final : PacketStore {
  Store(DeviceMemory& memory, std::size_t capacity, bool with_links)
      : packets(memory, capacity),
        links(memory, with_links ? capacity : 0),
        notes(memory, capacity),
        counts(memory, 1) {}

  DeviceArray<Packet> packets;
  DeviceArray<packet::LinkAddresses> links;
  DeviceArray<FragmentNote> notes;
  DeviceArray<DecodeCounts> counts;
  std::atomic<u32> sent_frames = 0;
  std::array<cuda::Event, upload_streams> decoded;
};

/// A trimmed frame on its way to the GPU, followed by its bytes. The usual one fills a cache line.
struct StagedFrame {
  Nanoseconds time;
  u32 position;
  u32 captured_bytes;
  u32 wire_bytes;
  packet::Link link;
  u16 interface;
};

/// Brings frames to the GPU and decodes them there. Each worker packs headers into one pinned buffer while
/// its other one is being copied.
class Decoder {
 public:
  Decoder(DeviceMemory& memory, unsigned workers, const BackendOptions& options);

  std::unique_ptr<Store> make_store();
  void stage(Store& store, u32 position, const u8* bytes, std::span<const packet::Frame> frames,
             unsigned worker);
  [[nodiscard]] bool has_sent_all(const Store& store) const {
    return store.sent_frames == options_.round_records;
  }
  void flush();

  /// These two run on the caller's stream.
  Findings collect(Store& store, const Stream& stream);
  void amend(Store& store, const Amendments& amendments, const Stream& stream);

 private:
  struct alignas(64) Lane {
    Store* store = nullptr;
    std::vector<u32> offsets;  ///< Of the staged frames, in its first `count` places.
    u32 count = 0;
    u32 bytes = 0;
    unsigned half = 0;
    std::array<cuda::Event, 2> copied;
  };

  [[nodiscard]] std::byte* pinned_of(unsigned worker) const;
  void send(unsigned worker);

  DeviceMemory& memory_;
  BackendOptions options_;
  std::size_t buffer_bytes_;
  Block pinned_;
  DeviceArray<std::byte> arrived_;
  DeviceArray<Fragment> fragments_;
  DeviceArray<u32> noted_;
  cuda::Mailbox<DecodeCounts> report_;
  std::vector<Lane> lanes_;
  std::array<Stream, upload_streams> streams_;
};

}  // namespace wiremill::flow::gpu
