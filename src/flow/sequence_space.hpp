#pragma once

#include <array>

#include "packet/packet.hpp"

namespace wiremill::flow {

using packet::Observation;

/// How a TCP segment relates to those before it in its direction.
enum class Arrival : u8 { ordinary, retransmission, out_of_order };

/// Which TCP sequence numbers one side has sent: all below next(), except for a few holes.
class SequenceSpace {
 public:
  [[nodiscard]] WIREMILL_HD bool started() const { return started_; }
  [[nodiscard]] WIREMILL_HD u32 next() const { return next_; }

  [[nodiscard]] WIREMILL_HD bool began_with(u32 sequence) const { return has_syn_ && initial_ == sequence; }

  /// Whether observe() would only move the end of the space, given that it ends at `next`.
  [[nodiscard]] WIREMILL_HD_INLINE bool simply_extends(const Observation& segment, u32 next) const {
    // Each time the space passes a multiple of max_window, observe() gets the chance to forget old holes.
    return all_of(started_, segment.sequence == next, (next ^ (next + segment.payload_bytes)) < max_window);
  }

  WIREMILL_HD void extend_to(u32 next) { next_ = next; }

  WIREMILL_HD Arrival observe(const Observation& segment) {
    const bool syn = (segment.tcp_flags & packet::tcp::syn) != 0;
    const bool fin = (segment.tcp_flags & packet::tcp::fin) != 0;
    const u32 begin = segment.sequence;
    const u32 end = begin + segment.payload_bytes + (syn ? 1 : 0) + (fin ? 1 : 0);
    if (begin == end || (segment.tcp_flags & packet::tcp::rst) != 0) return Arrival::ordinary;
    if (!started_ || (syn && !began_with(begin))) {
      start(begin, end, syn);
      return Arrival::ordinary;
    }
    const bool keep_alive = !syn && !fin && (segment.tcp_flags & packet::tcp::psh) == 0 &&
                            segment.payload_bytes == 1 && end == next_;
    if (keep_alive) return Arrival::ordinary;

    Arrival arrival = Arrival::ordinary;
    if (before(begin, next_)) {
      arrival = fill_holes(begin, end) ? Arrival::out_of_order : Arrival::retransmission;
    } else if (begin != next_) {
      insert_hole(hole_count_, {.begin = next_, .end = begin});
    }
    if (before(next_, end)) next_ = end;
    forget_distant_holes();
    return arrival;
  }

 private:
  struct Hole {
    u32 begin;
    u32 end;
  };

  static constexpr u32 max_window = 1U << 30;
  static constexpr u8 max_holes = 4;

  WIREMILL_HD static bool before(u32 a, u32 b) { return static_cast<i32>(a - b) < 0; }

  WIREMILL_HD void start(u32 begin, u32 end, bool syn) {
    started_ = true;
    has_syn_ = syn;
    initial_ = begin;
    next_ = end;
    hole_count_ = 0;
    // A capture that joins mid-stream has not seen what came before.
    if (!syn) insert_hole(0, {.begin = begin - max_window / 4, .end = begin});
  }

  WIREMILL_HD void erase_hole(int index) {
    --hole_count_;
    for (auto at = static_cast<u8>(index); at < hole_count_; ++at) holes_[at] = holes_[at + 1];
  }

  /// When there is no room, the oldest hole counts as filled.
  WIREMILL_HD void insert_hole(int index, Hole hole) {
    if (hole_count_ == max_holes) {
      erase_hole(0);
      --index;
    }
    for (int at = hole_count_; at > index; --at) holes_[at] = holes_[at - 1];
    holes_[index] = hole;
    ++hole_count_;
  }

  /// Takes [begin, end) out of the holes, and says whether none of it had been seen.
  WIREMILL_HD bool fill_holes(u32 begin, u32 end) {
    bool unseen = false;
    for (int index = hole_count_ - 1; index >= 0; --index) {
      const Hole hole = holes_[index];
      if (!before(begin, hole.end) || !before(hole.begin, end)) continue;
      unseen = !before(begin, hole.begin) && !before(hole.end, end);
      const bool keeps_front = before(hole.begin, begin);
      const bool keeps_back = before(end, hole.end);
      if (keeps_front) {
        holes_[index].end = begin;
        if (keeps_back) insert_hole(index + 1, {.begin = end, .end = hole.end});
        break;
      }
      if (keeps_back) {
        holes_[index].begin = end;
      } else {
        erase_hole(index);
      }
    }
    return unseen;
  }

  WIREMILL_HD void forget_distant_holes() {
    while (hole_count_ > 0 && next_ - holes_[0].end >= max_window) erase_hole(0);
  }

  std::array<Hole, max_holes> holes_{};  ///< Oldest first.
  u32 initial_ = 0;
  u32 next_ = 0;
  u8 hole_count_ = 0;
  bool started_ = false;
  bool has_syn_ = false;
};

}  // namespace wiremill::flow
