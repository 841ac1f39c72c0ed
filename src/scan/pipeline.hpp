#pragma once

#include <array>
#include <future>
#include <optional>
#include <string>

#include "scan/search.hpp"

namespace wiremill::scanning {

/// A match inside one item.
struct Located {
  std::size_t item;
  /// From the item's start.
  u64 at;
  u32 pattern;
};

/// Hits of one window, in order.
struct Found {
  const Round* round;
  u64 at;
  std::span<const Hit> hits;

  /// Calls visit(located) for each hit that is a match of one item.
  template <class Visit>
  void locate(const PatternList& patterns, u32 longest, Visit visit) const {
    Located match{};
    u64 begin = 0;
    u64 end = 0;
    u64 real_size = 0;
    u32 seen = 0;
    for (const Hit hit : hits) {
      const u64 start = at + start_of(hit);
      if (start >= end) {
        match.item = round->item_at(start);
        const Item& item = round->items[match.item];
        begin = item.at;
        end = item.at + item.size;
        seen = item.seen;
        real_size = round->real_size(match.item);
      }
      match.at = start - begin;
      match.pattern = pattern_of(hit);
      // Away from the item's ends, the pattern's length does not matter, and finding it is a cache miss.
      if (match.at < seen || match.at + longest > real_size) {
        const u64 match_end = match.at + patterns.bytes(match.pattern).size();
        if (match_end <= seen || match_end > real_size) continue;
      }
      visit(match);
    }
  }
};

/// Runs rounds through the device that suits the job.
class Pipeline {
 public:
  /// `host_bytes` is about how much text will come from the host; `on_gpu` says that it lies on the GPU.
  Pipeline(const Job& job, NextRound next_round, u64 host_bytes, bool on_gpu = false);

  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] const std::string& device_note() const { return device_note_; }

  /// Nothing at the end. Valid until the next call.
  std::optional<Found> next();

 private:
  struct Slot {
    Window window;
    std::future<void> started;
  };

  void refill(std::size_t index);

  Job job_;
  NextRound next_round_;
  Device device_ = Device::cpu;
  std::string device_note_;
  /// The round that windows are being cut from.
  std::shared_ptr<const Round> round_;
  u64 cut_ = 0;
  bool has_begun_ = false;
  std::size_t turn_ = 0;
  Searches searches_;
  std::array<Slot, 2> slots_;
};

}  // namespace wiremill::scanning
