#pragma once

#include <span>
#include <vector>

#include "scan/traffic/chunks.hpp"
#include "scan/traffic/stream_table.hpp"

namespace wiremill::scanning {

/// Puts the streams of one partition in order. What it gives depends only on its segments, and not on where
/// rounds end.
class Reassembler {
 public:
  /// A stream's chunk starts with up to `overlap` bytes of the one before it.
  Reassembler(std::size_t budget, u32 overlap, u64 seed) : budget_(budget), overlap_(overlap), table_(seed) {}

  /// Takes a round's segments in the order of their records. After the last round, nothing is left waiting.
  void run(std::span<const Segment* const> segments, bool is_last, Chunks& chunks);

  [[nodiscard]] const Tally& tally() const { return tally_; }

 private:
  void take(const Segment& segment, u32 hash);
  void take_alone(const Segment& segment);
  Stream& open(const packet::FlowKey& key, u32 hash, u32 sequence);
  void restart(Stream& stream, u32 sequence);
  void synchronise(Stream& stream, u32 sequence, Nanoseconds time);
  void follow_new_connection(Stream& stream, u32 sequence, const Stretch& payload);
  void take_stray(packet::FlowKey key, u32 sequence, const Stretch& payload);
  void place(Stream& stream, i64 position, const Stretch& payload);
  void hold(Stream& stream, i64 position, const Stretch& payload);
  void settle_origins(Nanoseconds now);
  void deliver(Stream& stream, Cursor& cursor, const Stretch& payload);
  void deliver_waiting(Stream& stream);
  void skip_gaps(Stream& stream);
  void break_off(Cursor& cursor);
  void set_tail_bytes(Cursor& cursor, u32 bytes);
  void make_room(Nanoseconds now);
  void keep_tail(Cursor& cursor);

  std::size_t budget_;
  u32 overlap_;
  StreamTable table_;
  Tally tally_;
  /// The memory of the streams with their tails, and of what waits in them.
  std::size_t stream_charge_ = 0;
  std::size_t waiting_charge_ = 0;
  /// The streams before this one no longer wait for their origin, and no other has waited longer.
  std::size_t settled_ = 0;
  Nanoseconds waiting_since_ = 0;
  Chunks* chunks_ = nullptr;
  /// The streams that have a chunk in this round.
  std::vector<u32> touched_;
  std::vector<u32> hashes_;
};

}  // namespace wiremill::scanning
