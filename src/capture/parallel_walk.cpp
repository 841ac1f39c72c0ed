#include "capture/parallel_walk.hpp"

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

namespace wiremill::capture {
namespace {

// Read past the piece's end, so that its last record seldom takes a second system call.
constexpr std::size_t overlap_bytes = 2048;

/// One piece of the file and the records that start in it.
class PieceWalk {
 public:
  PieceWalk(const RandomAccess& file, u64 offset, std::size_t size, Nanoseconds time_limit,
            ParallelWalk::Piece& piece)
      : file_(file), offset_(offset), size_(size), time_limit_(time_limit), piece_(piece) {}

  /// Reads the piece and walks from a guess.
  void speculate(const std::shared_ptr<const Format>& format) noexcept {
    try {
      read_until(size_ + overlap_bytes);
      if (const auto guess = format->guess_record(bytes(), offset_)) walk_from(*guess, format);
    } catch (...) {
      failed_ = true;
    }
  }

  /// Makes the frames those that follow `start`, and says whether they are all ordinary and in time.
  bool confirm(const Position& start) noexcept {
    try {
      const std::size_t from = start.offset - offset_;
      if (!failed_ && (from != walked_from_ || start.format.get() != walked_with_))
        walk_from(from, start.format);
      return !failed_ && !too_late_ && walk_.damage.empty() && walk_.needed == 0;
    } catch (...) {
      return false;
    }
  }

  [[nodiscard]] const Walk& walk() const { return walk_; }

 private:
  [[nodiscard]] std::span<const u8> bytes() const { return std::span(piece_.buffer).first(filled_); }

  bool read_until(std::size_t size) {
    if (piece_.buffer.size() < size) piece_.buffer.resize(size);
    filled_ += file_.read_at(offset_ + filled_, std::span(piece_.buffer).subspan(filled_, size - filled_));
    return filled_ == size;
  }

  void walk_from(std::size_t from, const std::shared_ptr<const Format>& format) {
    walked_from_ = from;
    walked_with_ = format.get();
    piece_.frames.clear();
    walk_ = format->walk(bytes(), from, size_, piece_.frames);
    while (walk_.needed != 0 && read_until(walk_.needed)) {
      const std::shared_ptr<const Format> changed = walk_.format;
      walk_ = (changed ? changed : format)->walk(bytes(), walk_.next, size_, piece_.frames);
      if (!walk_.format) walk_.format = changed;
    }
    too_late_ = time_limit_ != end_of_time && latest_time(piece_.frames) > time_limit_;
  }

  const RandomAccess& file_;
  u64 offset_;
  std::size_t size_;
  Nanoseconds time_limit_;
  ParallelWalk::Piece& piece_;
  std::size_t filled_ = 0;
  std::size_t walked_from_ = 0;
  const Format* walked_with_ = nullptr;
  Walk walk_;
  bool too_late_ = false;
  bool failed_ = false;
};

/// Pieces pass every few microseconds. Sleeping on each would chain the threads' wake-up times together.
void wait_for_turn(const std::atomic<u64>& turn, u64 mine) {
  constexpr int yields_before_sleeping = 2000;
  for (int tries = 0; turn.load(std::memory_order_acquire) != mine; ++tries) {
    if (tries < yields_before_sleeping) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
}

}  // namespace

ParallelWalk::Result ParallelWalk::run(const RandomAccess& file, const Request& request,
                                       const PartConsumer& consume) {
  const u64 begin = request.start.offset;
  const u64 piece_count = divide_up(larger(file.size(), begin) - begin, piece_bytes_);
  std::atomic<u64> next_piece = 0;
  std::atomic<bool> enough = false;
  alignas(64) std::atomic<u64> turn = 0;
  // Only the thread whose turn it is touches these two.
  Result result{.end = request.start, .records = 0};
  bool halted = false;

  pool_.for_each(smaller<u64>(pool_.threads(), piece_count), [&](std::size_t, unsigned worker) {
    Piece& piece = pieces_[worker];
    while (!enough.load(std::memory_order_relaxed)) {
      const u64 index = next_piece++;
      if (index >= piece_count) return;
      const u64 offset = begin + index * piece_bytes_;
      PieceWalk walk(file, offset, smaller<u64>(piece_bytes_, file.size() - offset), request.time_limit,
                     piece);
      walk.speculate(request.start.format);

      wait_for_turn(turn, index);
      const u64 first_record = request.first_record + result.records;
      halted = halted || !walk.confirm(result.end);
      const bool taken = !halted;
      if (taken) {
        result.end.offset = offset + walk.walk().next;
        result.records += piece.frames.size();
        if (walk.walk().format) result.end.format = walk.walk().format;
      }
      // After a change of format every guess would be wrong, so the caller had better start afresh.
      if (halted || result.records >= request.wanted_records || walk.walk().format) enough = true;
      turn.store(index + 1, std::memory_order_release);

      if (taken && !piece.frames.empty()) {
        consume({.first_record = first_record, .bytes = piece.buffer.data(), .frames = piece.frames}, worker);
      }
    }
  });
  return result;
}

}  // namespace wiremill::capture
