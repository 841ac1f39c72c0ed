#pragma once

#include <array>
#include <vector>

#include "capture/part.hpp"
#include "capture/piece.hpp"
#include "core/thread_pool.hpp"

namespace wiremill::capture {

/// Reads a stretch of one file on all threads.
///
/// Each thread reads a piece into a buffer that fits its cache, guesses where the first record starts, and
/// walks from there. The pieces are then confirmed in order: each one's end says where the next really
/// starts, and how many records came before it. A thread hands on its own pieces once they are confirmed,
/// and meanwhile reads further ones.
class ParallelWalk {
 public:
  struct Request {
    Position start;
    u64 first_record;
    /// The walk ends soon after either is reached.
    u64 wanted_records;
    u64 wanted_bytes;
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

 private:
  class Chain;

  static constexpr std::size_t pieces_per_thread = 4;

  void work(Chain& chain, const PartConsumer& consume, unsigned worker);

  ThreadPool& pool_;
  std::size_t piece_bytes_;
  std::vector<std::array<Piece, pieces_per_thread>> pieces_;
};

}  // namespace wiremill::capture
