#pragma once

#include <deque>
#include <future>
#include <memory>
#include <vector>

#include "capture/reader.hpp"
#include "core/recycler.hpp"
#include "scan/search.hpp"
#include "scan/traffic/defragmenter.hpp"
#include "scan/traffic/reassembler.hpp"

namespace wiremill::scanning {

class TrafficRound;

/// Memory that one capture leaves to the next.
struct TrafficMemory {
  /// One for each worker.
  std::vector<Arena> arenas;
  Recycler<TrafficRound> rounds;
};

/// Turns one capture into rounds of datagrams and stretches of streams. A round ends at the record that fills
/// it, so threads and read sizes change nothing.
class TrafficRounds {
 public:
  TrafficRounds(const Job& job, TrafficMemory& memory, capture::Reader& reader, u32 input,
                std::size_t budget);

  /// Nothing at the end.
  std::shared_ptr<const Round> next();

  [[nodiscard]] Tally tally() const;

 private:
  struct Read {
    std::vector<std::shared_ptr<Batch>> batches;
    Tally tally;
    bool is_last = false;
  };

  [[nodiscard]] Read read(u64 bytes) const;
  void read_more();
  /// Returns the record before which the round ends.
  u64 take_batches(TrafficRound& round);
  void reassemble(TrafficRound& round, u64 begin, u64 end, bool is_last);
  void list_items(TrafficRound& round) const;

  const Job& job_;
  TrafficMemory& memory_;
  capture::Reader& reader_;
  u32 input_;
  Tally tally_;
  Defragmenter defragmenter_;
  std::vector<Reassembler> partitions_;
  /// Read, and not wholly in a round yet.
  std::deque<std::shared_ptr<Batch>> batches_;
  u64 weight_ = 0;
  u64 next_record_ = 0;
  bool has_read_all_ = false;
  bool has_ended_ = false;
  std::future<Read> ahead_;
};

}  // namespace wiremill::scanning
