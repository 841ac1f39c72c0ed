#include "flow/cuda/decoder.hpp"

#include <algorithm>

#include "core/cuda/launch.cuh"

namespace wiremill::flow::gpu {
namespace {

using cuda::launch;
using cuda::thread_index;

__global__ void decode_frames(const u8* bytes, const StagedFrame* frames, u32 count,
                              packet::DecodeOptions options, Packet* packets, FragmentNote* notes,
                              DecodeCounts* counts) {
  if (thread_index() >= count) return;
  const StagedFrame staged = frames[thread_index()];
  Packet packet{};
  const packet::Datagrams datagrams =
      packet::decode(bytes + staged.frame.offset, staged.frame, options, packet);
  packets[staged.position] = packet;
  if (packet.observation.skip != packet::Skip::none) {
    atomicAdd(&counts->skipped[static_cast<int>(packet.observation.skip)], 1);
  } else if (datagrams.any()) {
    notes[atomicAdd(&counts->fragments, 1)] = {.datagrams = datagrams, .position = staged.position};
  }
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

}  // namespace

void Decoder::send(unsigned worker) {
  Lane& lane = lanes_[worker];
  if (lane.frames.empty()) return;
  // The frames go behind the headers, so that one copy takes both.
  const std::size_t frames_at = round_up(lane.header_bytes, sizeof(StagedFrame));
  std::ranges::copy(lane.frames, reinterpret_cast<StagedFrame*>(pinned_of(worker) + frames_at));
  const Stream& stream = streams_[worker % streams_.size()];
  std::byte* arrived = arrived_.get() + worker * buffer_bytes_;
  stream.copy(arrived, pinned_of(worker), frames_at + lane.frames.size() * sizeof(StagedFrame));
  stream.record(lane.copied[lane.half]);
  launch(stream, lane.frames.size(), decode_frames, reinterpret_cast<const u8*>(arrived),
         reinterpret_cast<const StagedFrame*>(arrived + frames_at), static_cast<u32>(lane.frames.size()),
         options_.decode, lane.store->packets.get(), lane.store->notes.get(), lane.store->counts.get());
  lane.frames.clear();
  lane.header_bytes = 0;
  lane.half ^= 1;
}

Findings Decoder::collect(Store& store, const Stream& stream) {
  for (const Stream& upload : streams_) {
    upload.record(decoded_);
    stream.follow(decoded_);
  }
  const DecodeCounts counts = stream.fetch(store.counts.get());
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

void Decoder::replace(Store& store, std::span<const Fragment> fragments, const Stream& stream) {
  stream.copy(fragments_.ensure(fragments.size()), fragments.data(), fragments.size());
  launch(stream, fragments.size(), scatter_fragments, fragments_.get(), static_cast<u32>(fragments.size()),
         store.packets.get());
}

}  // namespace wiremill::flow::gpu
