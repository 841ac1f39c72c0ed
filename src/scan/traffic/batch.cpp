#include "scan/traffic/batch.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

namespace wiremill::scanning {
namespace {

constexpr packet::DecodeOptions decode_options;

/// Returns whether the frame is whole. If it is, its segment is in the list, or its bytes are in the tally.
__attribute__((always_inline)) inline bool take_frame(const u8* bytes, const packet::Frame& frame, u64 record,
                                                      std::vector<Segment>& segments, Tally& tally) {
  bool is_whole = true;
  // A packet whose time is out of range has no place in a flow, but its bytes count here like any others.
  packet::Frame timed;
  if (frame.time == no_time) {
    timed = frame;
    timed.time = 0;
  }
  packet::decode(
      bytes, frame.time == no_time ? timed : frame, decode_options,
      [&](const packet::Packet& packet, packet::Datagrams datagrams) __attribute__((always_inline)) {
        is_whole = !datagrams.any();
        if (is_whole) add_segment(packet, bytes, frame, record, segments, tally);
      },
      packet::Sides::as_sent);
  return is_whole;
}

}  // namespace

Batch::Batch(const capture::Part& part, Arena& arena, Tally& tally)
    : first_record(part.first_record), end_record(first_record) {
  thread_local std::vector<Segment> scratch;
  std::vector<Segment> unsorted = std::exchange(scratch, {});  // Each use of a thread's variable is a call.
  unsorted.clear();
  for (const packet::Frame& frame : part.frames) {
    const u8* const bytes = part.bytes + frame.offset;
    if (!take_frame(bytes, frame, end_record, unsorted, tally))
      fragments.push_back(
          {.frame = frame, .record = end_record, .bytes = {bytes, bytes + frame.captured_bytes}});
    ++end_record;
  }
  std::size_t payload_bytes = 0;
  for (const Segment& segment : unsorted) payload_bytes += segment.payload.captured;
  block_ = arena.allocate(unsorted.size() * sizeof(Segment) + payload_bytes);
  segments_ = {reinterpret_cast<Segment*>(block_.get()), unsorted.size()};
  for (auto* out = reinterpret_cast<u8*>(segments_.data() + segments_.size()); Segment& segment : unsorted) {
    // The sort writes all over this memory, which is cold.
    prefetch(segments_[&segment - unsorted.data()]);
    Stretch& payload = segment.payload;
    out = std::copy_n(std::exchange(payload.bytes, out), payload.captured, out);
  }
  sort(unsorted);
  scratch = std::move(unsorted);
}

void Batch::add(std::vector<OwnFrame> joined, Tally& tally) {
  if (joined.empty()) return;
  std::vector<Segment> all(segments_.begin(), segments_.end());
  for (OwnFrame& own : joined) {
    if (!take_frame(own.bytes.data(), own.frame, own.record, all, tally))
      tally.lose(Loss::not_decoded, own.frame.wire_bytes);
    joined_.push_back(std::move(own));
  }
  std::ranges::stable_sort(all, {}, [](const Segment& segment) { return segment.payload.record; });
  extended_.resize(all.size());
  segments_ = extended_;
  sort(all);
}

void Batch::sort(std::span<const Segment> segments) {
  std::array<u32, stream_partitions + 1> next{};
  weight = 0;
  for (const Segment& segment : segments) {
    ++next[segment.partition + 1];
    weight += weight_of(segment);
  }
  std::partial_sum(next.begin(), next.end(), next.begin());
  starts_ = next;
  for (const Segment& segment : segments) segments_[next[segment.partition]++] = segment;
}

}  // namespace wiremill::scanning
