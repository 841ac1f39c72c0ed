#pragma once

#include <array>
#include <span>
#include <vector>

#include "capture/part.hpp"
#include "scan/arena.hpp"
#include "scan/traffic/segment.hpp"

namespace wiremill::scanning {

/// A copy of a frame, or a packet that was joined from fragments.
struct OwnFrame {
  packet::Frame frame;
  u64 record;
  std::vector<u8> bytes;
};

/// The payloads of some consecutive records, sorted by partition.
class Batch {
 public:
  /// Fragments are set aside.
  Batch(const capture::Part& part, Arena& arena, Tally& tally);
  /// An empty one that stands for one record.
  explicit Batch(u64 record) : first_record(record), end_record(record + 1) {}

  /// Adds the packets that fragments have completed.
  void add(std::vector<OwnFrame> joined, Tally& tally);

  /// In the order of their records.
  [[nodiscard]] std::span<const Segment> segments(u32 partition) const {
    return {segments_.data() + starts_[partition], segments_.data() + starts_[partition + 1]};
  }
  __attribute__((always_inline)) void prefetch_segments(u32 partition) const {
    prefetch(segments_);
    prefetch(starts_[partition]);
  }
  [[nodiscard]] std::span<const Segment> all_segments() const { return segments_; }

  /// What a segment adds to the size of a round.
  static u64 weight_of(const Segment& segment) { return sizeof segment + segment.payload.captured; }

  u64 first_record = 0;
  u64 end_record = 0;
  /// Of the segments that no round has taken.
  u64 weight = 0;
  std::vector<OwnFrame> fragments;

 private:
  void sort(std::span<const Segment> segments);

  /// The segments and their payloads.
  Block block_;
  std::vector<OwnFrame> joined_;
  /// Takes the place of the block's segments once fragments have added to them.
  std::vector<Segment> extended_;
  std::span<Segment> segments_;
  std::array<u32, stream_partitions + 1> starts_{};
};

}  // namespace wiremill::scanning
