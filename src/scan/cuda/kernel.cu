// Each warp takes tiles of the text. Few places pass a filter, and those are spread over its lanes, so each
// stage queues them in shared memory until the next has work for all 32.
#include "scan/cuda/kernel.hpp"

#include "core/cuda/launch.cuh"

namespace wiremill::scanning::gpu {
namespace {

using cuda::all_lanes;
using cuda::lane_index;
using cuda::warp_threads;

constexpr u32 block_threads = 1024;
constexpr u32 block_warps = block_threads / warp_threads;
constexpr u32 lane_bytes = 16;
constexpr u32 tile_bytes = warp_threads * lane_bytes;
constexpr u32 tier_bits = 3;
constexpr u32 gathered_hits = 64;
constexpr u32 queue_entries = 2 * warp_threads;
constexpr u32 block_bytes = block_warps * tile_bytes;
static_assert(max_tiers <= 1U << tier_bits && u64{max_text_bytes} << tier_bits <= u64{1} << 32);

/// A place whose gram has passed.
struct Gram {
  u32 at : 32 - tier_bits;
  u32 tier : tier_bits;
};

struct WarpMemory {
  std::array<Walker, queue_entries> walkers;
  std::array<Gram, queue_entries> grams;
  std::array<Hit, gathered_hits> hits;
  u32 hit_count;
};

/// The whole warp makes every call.
template <class Entry>
class Queue {
 public:
  __device__ explicit Queue(Entry* entries) : entries_(entries) {}

  __device__ void push(bool wanted, const Entry& entry) {
    const u32 pushing = __ballot_sync(all_lanes, static_cast<int>(wanted));
    if (wanted) entries_[size_ + __popc(pushing & ((1U << lane_index()) - 1))] = entry;
    size_ += __popc(pushing);
  }

  [[nodiscard]] __device__ bool is_due() const { return size_ >= warp_threads; }
  [[nodiscard]] __device__ bool empty() const { return size_ == 0; }

  /// One for each lane, as far as they go. Says whether this lane got one.
  __device__ bool pop(Entry& entry) {
    __syncwarp();
    const bool exists = lane_index() < size_;
    size_ -= smaller(size_, warp_threads);
    if (exists) entry = entries_[size_ + lane_index()];
    __syncwarp();
    return exists;
  }

 private:
  Entry* entries_;
  u32 size_ = 0;
};

/// A lane's bytes and the next eight.
using LaneBytes = std::array<u32, 6>;

/// A bit for each of the lane's places whose gram is in the filter.
template <u32 Stride>
__device__ u32 filter_grams(const Tier& tier, const u32* filter_words, const LaneBytes& bytes) {
  u32 passed = 0;
#pragma unroll
  for (u32 at = 0; at < lane_bytes; at += Stride) {
    const u32 word = at / 4;
    const u32 low = __funnelshift_r(bytes[word], bytes[word + 1], 8 * (at % 4));
    const u32 high = __funnelshift_r(bytes[word + 1], bytes[word + 2], 8 * (at % 4));
    passed |= static_cast<u32>(tier.mark_of_gram(low | u64{high} << 32).is_in(filter_words)) << at;
  }
  return passed;
}

__device__ __forceinline__ u32 filter_grams(const Tier& tier, const u32* filter_words,
                                            const LaneBytes& bytes) {
  if (tier.stride == 8) return filter_grams<8>(tier, filter_words, bytes);
  if (tier.stride == 4) return filter_grams<4>(tier, filter_words, bytes);
  return tier.stride == 2 ? filter_grams<2>(tier, filter_words, bytes)
                          : filter_grams<1>(tier, filter_words, bytes);
}

/// `at` is aligned in memory, and so may have wrapped below zero.
__device__ __forceinline__ LaneBytes load_lane(const Text& text, u32 at) {
  if (at < text.size && at + sizeof(LaneBytes) <= text.size) {
    const uint4 own = __ldg(reinterpret_cast<const uint4*>(text.bytes + at));
    const uint2 more = __ldg(reinterpret_cast<const uint2*>(text.bytes + at + lane_bytes));
    return {own.x, own.y, own.z, own.w, more.x, more.y};
  }
  LaneBytes bytes{};
#pragma unroll
  for (u32 index = 0; index < sizeof(LaneBytes); ++index) {
    if (at + index < text.size) bytes[index / 4] |= u32{text.bytes[at + index]} << 8 * (index % 4);
  }
  return bytes;
}

class Warp {
 public:
  __device__ Warp(const Tables& tables, const Text& text, const HitList& list, WarpMemory& memory)
      : tables_(tables),
        text_(text),
        list_(list),
        memory_(memory),
        grams_(memory.grams.data()),
        walkers_(memory.walkers.data()) {
    if (lane_index() == 0) memory.hit_count = 0;
    __syncwarp();
  }

  [[nodiscard]] __device__ bool has_overflowed() const { return has_overflowed_; }

  /// Takes the bits that filter_grams gave for the places from `first` on.
  __device__ __forceinline__ void take_grams(u32 passed, u32 first, u32 tier) {
    while (__any_sync(all_lanes, static_cast<int>(passed != 0)) != 0) {
      const u32 at = first + __ffs(static_cast<int>(passed)) - 1;
      grams_.push(passed != 0 && at < text_.size, {.at = at, .tier = tier});
      passed &= passed - 1;
      if (grams_.is_due()) filter_spans();
    }
  }

  __device__ __forceinline__ void finish() {
    filter_spans();
    while (!walkers_.empty()) walk();
    flush();
  }

 private:
  __device__ __forceinline__ void filter_spans() {
    Gram gram{};
    const bool exists = grams_.pop(gram);
    const Tier tier = tables_.tiers[gram.tier];
    u32 passed = 0;
    for (u32 shift = 0; exists && shift < tier.stride && shift <= gram.at; ++shift)
      passed |= static_cast<u32>(
                    mark_of_span(tables_.spans, tier, text_, gram.at - shift).is_in(tables_.filter_words))
                << shift;
    while (__any_sync(all_lanes, static_cast<int>(passed != 0)) != 0) {
      const u32 at = gram.at + 1 - __ffs(static_cast<int>(passed));
      walkers_.push(passed != 0, passed != 0 ? start_walk(gram.tier, tier, text_, at) : Walker{});
      passed &= passed - 1;
      while (walkers_.is_due()) walk();
    }
  }

  /// Walks differ much in length, so each takes one step and then queues again.
  __device__ __forceinline__ void walk() {
    Walker walker{};
    const bool is_walking = walkers_.pop(walker) && !has_overflowed_ && walker.arrive(tables_);
    if (is_walking) take_step(tables_, text_, walker, [this](Hit hit) { gather(hit); });
    walkers_.push(is_walking && !walker.has_ended(), walker);
    __syncwarp();
    if (memory_.hit_count >= gathered_hits / 2) flush();
  }

  __device__ void gather(Hit hit) {
    if (const u32 slot = atomicAdd(&memory_.hit_count, 1); slot < gathered_hits) {
      memory_.hits[slot] = hit;
    } else if (const u64 place = atomicAdd(list_.count, 1); place < list_.capacity) {
      list_.hits[place] = hit;
    }
  }

  /// One atomic addition makes room for all that the warp has gathered.
  __device__ __forceinline__ void flush() {
    const u32 count = smaller(memory_.hit_count, gathered_hits);
    __syncwarp();
    u64 first = 0;
    if (lane_index() == 0 && count != 0) {
      first = atomicAdd(list_.count, count);
      memory_.hit_count = 0;
    }
    first = __shfl_sync(all_lanes, first, 0);
    has_overflowed_ = has_overflowed_ || first + count > list_.capacity;
    for (u32 slot = lane_index(); slot < count && !has_overflowed_; slot += warp_threads)
      list_.hits[first + slot] = memory_.hits[slot];
    __syncwarp();
  }

  const Tables& tables_;
  const Text& text_;
  const HitList& list_;
  WarpMemory& memory_;
  Queue<Gram> grams_;
  Queue<Walker> walkers_;
  bool has_overflowed_ = false;
};

/// The first `shared_words` of the filters are read from shared memory, and the rest from the L2 cache.
__global__ void __launch_bounds__(block_threads, 1)
    search(const __grid_constant__ Tables tables, const __grid_constant__ Text text,
           const __grid_constant__ HitList list, u32 shared_words) {
  extern __shared__ WarpMemory memory[];  // NOLINT(modernize-avoid-c-arrays): the only way to declare it.
  auto* const shared_filters = reinterpret_cast<u32*>(memory + block_warps);
  for (u32 word = threadIdx.x; word < shared_words; word += block_threads)
    shared_filters[word] = tables.filter_words[word];
  __syncthreads();

  Warp warp(tables, text, list, memory[threadIdx.x / warp_threads]);
  // Any every-stride-th place will do, so tiles follow the alignment of memory and not the text's start.
  const auto before = static_cast<u32>(reinterpret_cast<std::uintptr_t>(text.bytes) % lane_bytes);
  const u32 end = text.last_gram(tables) + before;
  const u32 step = gridDim.x * block_bytes;
  u32 tile = (blockIdx.x * block_warps + threadIdx.x / warp_threads) * tile_bytes;
  u32 at = tile + lane_index() * lane_bytes - before;
  LaneBytes coming = load_lane(text, at);
  for (; tile < end && !warp.has_overflowed(); tile += step, at += step) {
    const LaneBytes bytes = coming;
    if (tile + step < end) coming = load_lane(text, at + step);
    for (u32 index = 0; index < tables.tier_count; ++index) {
      const Tier& tier = tables.tiers[index];
      const u32 passed = tier.grams.first_word < shared_words
                             ? filter_grams(tier, shared_filters, bytes)
                             : filter_grams(tier, tables.filter_words, bytes);
      warp.take_grams(passed, at, index);
    }
  }
  warp.finish();
}

constexpr std::size_t queue_bytes = block_warps * sizeof(WarpMemory);

struct Room {
  u32 blocks;
  u32 shared_words;
};

Room find_room() {
  // The rest stays the first-level cache, through which the later stages read the text.
  constexpr int most_shared_bytes = 196 << 10;
  int blocks = 0;
  int shared_bytes = 0;
  cuda::check(cudaDeviceGetAttribute(&blocks, cudaDevAttrMultiProcessorCount, 0), "describe itself");
  cuda::check(cudaDeviceGetAttribute(&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0),
              "describe itself");
  shared_bytes = smaller(shared_bytes, most_shared_bytes);
  cuda::check(cudaFuncSetAttribute(search, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
              "set up a kernel");
  return {.blocks = static_cast<u32>(blocks),
          .shared_words = static_cast<u32>((shared_bytes - queue_bytes) / sizeof(u32))};
}

}  // namespace

void find_hits(const cuda::Stream& stream, const Tables& tables, const Text& text, const HitList& list) {
  static const Room room = find_room();
  u32 shared_words = 0;
  for (u32 index = 0; index < tables.tier_count; ++index) {
    const Filter& filter = tables.tiers[index].grams;
    if (const u32 end = filter.first_word + filter.words(); end <= room.shared_words)
      shared_words = larger(shared_words, end);
  }
  const auto blocks = smaller<u32>(room.blocks, divide_up(text.last_gram(tables), block_bytes));
  search<<<blocks, block_threads, queue_bytes + shared_words * sizeof(u32), stream.get()>>>(
      tables, text, list, shared_words);
  cuda::check(cudaGetLastError(), "start a kernel");
}

}  // namespace wiremill::scanning::gpu
