#include "flow/cuda/decoder.hpp"

#include <algorithm>

#include "core/cuda/launch.cuh"

namespace wiremill::flow::gpu {
namespace {

using cuda::launch;
using cuda::thread_index;

__global__ void decode_frames(const u8* bytes, const u32* offsets, u32 count, packet::DecodeOptions options,
                              Packet* packets, packet::LinkAddresses* links, FragmentNote* notes,
                              DecodeCounts* counts) {
  if (thread_index() >= count) return;
  const u8* start = bytes + offsets[thread_index()];
  const auto staged = *reinterpret_cast<const StagedFrame*>(start);
  const packet::Frame frame{.time = staged.time,
                            .offset = 0,
                            .captured_bytes = staged.captured_bytes,
                            .wire_bytes = staged.wire_bytes,
                            .link = staged.link,
                            .interface = staged.interface};
  packet::decode(
      start + sizeof staged, frame, options, [&](const Packet& packet, packet::Datagrams datagrams) {
        packets[staged.position] = packet;
        if (packet.observation.skip != packet::Skip::none) {
          atomicAdd(&counts->skipped[static_cast<int>(packet.observation.skip)], 1);
          return;
        }
        if (links != nullptr)
          links[staged.position] =
              link_addresses_of(packet::start_of(start + sizeof staged, frame), frame.link);
        if (datagrams.any()) {
          notes[atomicAdd(&counts->fragments, 1)] = {.datagrams = datagrams, .position = staged.position};
        }
      });
}

__global__ void gather_fragments(const FragmentNote* notes, u32 count, const Packet* packets,
                                 Fragment* fragments) {
  if (thread_index() >= count) return;
  const FragmentNote note = notes[thread_index()];
  fragments[thread_index()] = {
      .packet = packets[note.position], .datagrams = note.datagrams, .position = note.position};
}

__global__ void scatter_fragments(const Fragment* fragments, u32 count, Packet* packets) {
  if (thread_index() < count) packets[fragments[thread_index()].position] = fragments[thread_index()].packet;
}

__global__ void note_packets(const u32* positions, u32 count, Packet* packets) {
  if (thread_index() < count) packets[positions[thread_index()]].observation.traits |= packet::trait::noted;
}

}  // namespace

void Decoder::send(unsigned worker) {
  Lane& lane = lanes_[worker];
  if (lane.count == 0) return;
  // The offsets go behind the frames, so that one copy takes both.
  std::copy_n(lane.offsets.begin(), lane.count, reinterpret_cast<u32*>(pinned_of(worker) + lane.bytes));
  const Stream& stream = streams_[worker % upload_streams];
  std::byte* arrived = arrived_.get() + worker * buffer_bytes_;
  stream.copy(arrived, pinned_of(worker), lane.bytes + lane.count * sizeof(u32));
  stream.record(lane.copied[lane.half]);
  launch(stream, lane.count, decode_frames, reinterpret_cast<const u8*>(arrived),
         reinterpret_cast<const u32*>(arrived + lane.bytes), lane.count, options_.decode,
         lane.store->packets.get(), lane.store->links.get(), lane.store->notes.get(),
         lane.store->counts.get());
  stream.record(lane.store->decoded[worker % upload_streams]);
  lane.store->sent_frames += lane.count;
  lane.count = lane.bytes = 0;
  lane.half ^= 1;
}

Findings Decoder::collect(Store& store, const Stream& stream) {
  for (const cuda::Event& decoded : store.decoded) stream.follow(decoded);
  store.sent_frames = 0;
  const DecodeCounts counts = report_.fetch(stream, store.counts.get());
  stream.fill_bytes(store.counts.get(), 0, 1);
  Findings findings;
  std::ranges::copy(counts.skipped, findings.skipped.begin());
  if (counts.fragments == 0) return findings;
  findings.fragments.resize(counts.fragments);
  launch(stream, counts.fragments, gather_fragments, store.notes.get(), counts.fragments, store.packets.get(),
         fragments_.ensure(counts.fragments));
  stream.copy(findings.fragments.data(), fragments_.get(), counts.fragments);
  stream.wait();
  return findings;
}

void Decoder::amend(Store& store, const Amendments& amendments, const Stream& stream) {
  const auto [fragments, noted] = amendments;
  stream.copy(fragments_.ensure(fragments.size()), fragments.data(), fragments.size());
  launch(stream, fragments.size(), scatter_fragments, fragments_.get(), static_cast<u32>(fragments.size()),
         store.packets.get());
  stream.copy(noted_.ensure(noted.size()), noted.data(), noted.size());
  launch(stream, noted.size(), note_packets, noted_.get(), static_cast<u32>(noted.size()),
         store.packets.get());
}

}  // namespace wiremill::flow::gpu
