#pragma once

#include <span>
#include <vector>

#include "core/prefetch.hpp"
#include "scan/round.hpp"
#include "scan/traffic/segment.hpp"

namespace wiremill::scanning {

/// Bytes of a chunk that lie together.
using Extent = std::span<const u8>;

/// What one partition gives to one round: gapless stretches of streams, and datagrams. Payloads stay in their
/// batches until a search copies them together.
class Chunks {
 public:
  struct Chunk {
    packet::FlowKey key;
    /// Of its first byte, in the stream.
    u64 offset;
    /// The record that gives its place among the round's chunks.
    u64 order;
    u64 size;
    /// It starts with this many bytes from earlier rounds.
    u32 seen;
    u32 first_slice = 0;
    u32 end_slice = 0;
    std::size_t seen_at = 0;
  };

  /// Returns the new chunk's number. `offset` is that of the first byte after `seen`.
  u32 open(const packet::FlowKey& key, u64 offset, u64 order, std::span<const u8> seen);
  void append(u32 chunk, const Stretch& stretch);

  /// For bytes that lie in no batch.
  void keep(std::vector<u8> bytes) { kept_.push_back(std::move(bytes)); }

  /// Must come before the calls below.
  void finish();

  [[nodiscard]] const std::vector<Chunk>& all() const { return chunks_; }

  /// Calls visit(extent) for the extents of `size` bytes from `from` on.
  template <class Visit>
  void visit(const Chunk& chunk, u64 from, u64 size, Visit visit) const {
    const u64 to = from + size;
    if (from < chunk.seen) visit(Extent(&seen_[chunk.seen_at + from], smaller<u64>(to, chunk.seen) - from));
    from = larger<u64>(from, chunk.seen);
    for (const Slice* slice = slice_at(chunk, from); from < to; from = slice++->end)
      visit(Extent(slice->bytes_end - (slice->end - from), smaller(to, slice->end) - from));
  }

  /// Of the packet that brought a new byte.
  [[nodiscard]] Nanoseconds time_at(const Chunk& chunk, u64 byte) const {
    return slice_at(chunk, byte)->time;
  }

  __attribute__((always_inline)) void prefetch_slices(const Chunk& chunk) const {
    prefetch(slices_[chunk.first_slice]);
  }

  void clear();

 private:
  struct Slice {
    const u8* bytes_end;
    /// In its chunk.
    u64 end;
    Nanoseconds time;
    u32 chunk;
  };

  [[nodiscard]] const Slice* slice_at(const Chunk& chunk, u64 byte) const;

  std::vector<Chunk> chunks_;
  std::vector<Slice> unsorted_;
  std::vector<Slice> slices_;
  std::vector<u8> seen_;
  std::vector<std::vector<u8>> kept_;
};

}  // namespace wiremill::scanning
