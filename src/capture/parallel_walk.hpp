#pragma once

#include <vector>

#include "capture/file_cursor.hpp"
#include "capture/part.hpp"
#include "core/thread_pool.hpp"

namespace wiremill::capture {

/// Reads a stretch of one file on all threads.
///
/// Each thread reads a piece into a buffer that fits its cache, guesses where the first record starts, and
/// walks from there. It then waits for the piece before it to say where that record really starts, walks
/// again if the guess was wrong, passes its own end on, and only then hands its frames to the consumer.
class ParallelWalk {
 public:
  struct Request {
    Position start;
    u64 first_record;
    u64 wanted_records;
    /// The walk stops before a piece that holds a later time.
    Nanoseconds time_limit;
  };

  struct Result {
    Position end;
    u64 records;
  };

  ParallelWalk(ThreadPool& pool, std::size_t piece_bytes)
      : pool_(pool), piece_bytes_(piece_bytes), pieces_(pool.worker_slots()) {}

  /// Also stops, without a word, before anything unusual: a FileCursor meets it again and deals with it.
  Result run(const RandomAccess& file, const Request& request, const PartConsumer& consume);

  struct alignas(64) Piece {
    std::vector<u8> buffer;
    std::vector<Frame> frames;
  };

 private:
  ThreadPool& pool_;
  std::size_t piece_bytes_;
  std::vector<Piece> pieces_;
};

}  // namespace wiremill::capture
