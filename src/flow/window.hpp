#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "capture/stream.hpp"
#include "flow/backend.hpp"
#include "flow/intake.hpp"
#include "flow/time_cover.hpp"

namespace wiremill::flow {

/// The records of one round, decoded and waiting to be folded.
struct Epoch {
  PacketStore* store = nullptr;
  u64 first_record = 0;
  u32 records = 0;
  std::vector<TimeRange> times;
  /// The last three valid times, each after its place in the stream.
  std::vector<std::pair<u64, Nanoseconds>> final_times;
  /// Only from an interface, whose rounds end by the clock: its watermark then.
  std::optional<Nanoseconds> watermark;
};

/// The rounds between the reader and the fold. A thread of its own keeps reading ahead.
class Window {
 public:
  Window(capture::Stream& reader, Intake& intake, Backend& backend, u32 round_records, std::stop_source stop);
  ~Window();

  /// Waits for a round's records, and returns nothing if the input ended before it. Rethrows whatever
  /// stopped the reader.
  Epoch* wait_for(u64 round);

  /// Lets go of the oldest round.
  void pop();

 private:
  void read_ahead();

  bool read_live(const capture::PartConsumer& consume);
  void accept(const capture::Part& part, unsigned worker);
  Epoch& epoch_for_writing(u64 round);
  void announce_full_rounds();

  capture::Stream& reader_;
  Intake& intake_;
  Backend& backend_;
  u32 round_records_;
  std::stop_source stop_;
  bool is_live_;
  /// Places that short rounds left empty. A record's place is its number plus this.
  u64 unused_places_ = 0;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Epoch> epochs_;
  std::vector<PacketStore*> spare_stores_;
  u64 first_round_ = 0;
  u64 wanted_rounds_ = 1;
  u64 complete_rounds_ = 0;
  bool ended_ = false;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace wiremill::flow
