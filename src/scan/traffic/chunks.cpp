#include "scan/traffic/chunks.hpp"

#include <algorithm>
#include <utility>

namespace wiremill::scanning {

u32 Chunks::open(const packet::FlowKey& key, u64 offset, u64 order, std::span<const u8> seen) {
  chunks_.push_back({.key = key,
                     .offset = offset - seen.size(),
                     .order = order,
                     .size = seen.size(),
                     .seen = static_cast<u32>(seen.size()),
                     .seen_at = seen_.size()});
  seen_.insert(seen_.end(), seen.begin(), seen.end());
  return static_cast<u32>(chunks_.size() - 1);
}

void Chunks::append(u32 chunk, const Stretch& stretch) {
  ++chunks_[chunk].end_slice;
  unsorted_.push_back({.bytes_end = stretch.bytes + stretch.captured,
                       .end = chunks_[chunk].size += stretch.captured,
                       .time = stretch.time,
                       .chunk = chunk});
}

void Chunks::finish() {
  for (u32 total = 0; Chunk& chunk : chunks_) {
    chunk.first_slice = total;
    total += std::exchange(chunk.end_slice, total);
  }
  slices_.resize(unsorted_.size());
  for (const Slice& slice : unsorted_) slices_[chunks_[slice.chunk].end_slice++] = slice;
}

const Chunks::Slice* Chunks::slice_at(const Chunk& chunk, u64 byte) const {
  const Slice* const first = &slices_[chunk.first_slice];
  if (byte <= chunk.seen) return first;
  return std::ranges::upper_bound(first, slices_.data() + chunk.end_slice, byte, {}, &Slice::end);
}

void Chunks::clear() {
  chunks_.clear();
  unsorted_.clear();
  seen_.clear();
  kept_.clear();
}

}  // namespace wiremill::scanning
