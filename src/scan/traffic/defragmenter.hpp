#pragma once

#include <compare>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "scan/traffic/batch.hpp"
#include "scan/traffic/waiting.hpp"

namespace wiremill::scanning {

/// Joins IP fragments, in tunnels too. Of a datagram that stays incomplete, it gives the part before the
/// first gap, as a packet that was cut short.
class Defragmenter {
 public:
  Defragmenter(std::size_t budget, Tally& tally) : budget_(budget), tally_(tally) {}

  /// Takes frames in the order of their records, and returns the packets that are now due.
  std::vector<OwnFrame> take(std::vector<OwnFrame> frames);

  /// Returns all that are left, as if the record had completed them.
  std::vector<OwnFrame> finish(u64 record);

 private:
  struct Key {
    std::array<u8, 32> addresses{};
    u32 id = 0;
    u8 version = 0;

    auto operator<=>(const Key&) const = default;
  };

  struct Fragment {
    Key key;
    u8 protocol;
    u32 offset;
    bool is_last;
    Stretch stretch;
  };

  struct Datagram {
    Key key;
    Nanoseconds first_time;
    Nanoseconds last_time = 0;
    u8 protocol = 0;
    /// 0 until the last fragment has come.
    u32 length = 0;
    u32 furthest = 0;
    u32 covered = 0;
    Waiting parts;
  };

  /// The fragment that completed a datagram.
  struct Closer {
    Key key;
    u32 offset;
    std::size_t hash;
    Nanoseconds time;
  };

  using Place = std::list<Datagram>::iterator;

  static std::optional<Fragment> outermost_fragment(const OwnFrame& own);
  void settle();
  [[nodiscard]] bool repeats_a_closer(const Fragment& fragment) const;
  void add(const Fragment& fragment);
  void close(Place datagram);

  std::size_t budget_;
  Tally& tally_;
  std::size_t charge_ = 0;
  u64 record_ = 0;
  /// The oldest first.
  std::list<Datagram> datagrams_;
  std::map<Key, Place> places_;
  /// The latest few.
  std::deque<Closer> closers_;
  /// Packets that may themselves be fragments, and those that are not.
  std::vector<OwnFrame> unsettled_;
  std::vector<OwnFrame> whole_;
};

}  // namespace wiremill::scanning
