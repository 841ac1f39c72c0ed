#include "capture/parallel_walk.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <thread>

namespace wiremill::capture {

/// Hands out a file's pieces, and confirms them in order on whichever thread completes the next one.
class ParallelWalk::Chain {
 public:
  static constexpr u64 undecided = ~u64{0};
  static constexpr u64 refused = undecided - 1;

  struct alignas(64) Link {
    Piece* piece = nullptr;
    std::atomic<u64> ready_index = undecided;
    /// The number of the piece's first record, or one of the two values above.
    std::atomic<u64>* verdict = nullptr;
  };

  Chain(const RandomAccess& file, const Request& request, std::size_t piece_bytes, std::size_t most_in_flight)
      : file_(file),
        request_(request),
        piece_bytes_(piece_bytes),
        piece_count_(divide_up(
            smaller(request.wanted_bytes, larger(file.size(), request.start.offset) - request.start.offset),
            piece_bytes)),
        links_(most_in_flight),
        result_{.end = request.start, .records = 0} {}

  [[nodiscard]] u64 piece_count() const { return piece_count_; }
  [[nodiscard]] const Result& result() const { return result_; }
  void stop() { enough_ = true; }

  /// Reads the next range into `piece`, unless there is none to read. `verdict` is set now or later.
  bool read_next(Piece& piece, std::atomic<u64>& verdict) {
    if (enough_.load(std::memory_order_relaxed)) return false;
    const u64 index = next_index_++;
    if (index >= piece_count_) return false;
    const u64 offset = request_.start.offset + index * piece_bytes_;
    piece.speculate(file_, offset, smaller<u64>(piece_bytes_, file_.size() - offset), *request_.start.format,
                    request_.time_limit);
    verdict.store(undecided, std::memory_order_relaxed);
    Link& link = links_[index % links_.size()];
    link.piece = &piece;
    link.verdict = &verdict;
    link.ready_index.store(index, std::memory_order_release);

    // Only a thread that finds no arrival pending confirms, and it goes on until it has seen every arrival.
    if (arrivals_++ != 0) return true;
    for (u64 seen = 1; seen != 0; seen = arrivals_ -= seen) confirm_ready_pieces();
    return true;
  }

 private:
  void confirm_ready_pieces() {
    for (;; ++confirmed_) {
      const Link& link = links_[confirmed_ % links_.size()];
      if (link.ready_index.load(std::memory_order_acquire) != confirmed_) return;
      const u64 first_record = request_.first_record + result_.records;
      halted_ = halted_ || !link.piece->confirm(result_.end);
      if (!halted_) result_.records += link.piece->frames().size();
      // After a change of format every guess would be wrong, so the caller had better start afresh.
      if (halted_ || result_.records >= request_.wanted_records ||
          result_.end.format != request_.start.format)
        stop();
      link.verdict->store(halted_ ? refused : first_record, std::memory_order_release);
    }
  }

  const RandomAccess& file_;
  const Request& request_;
  std::size_t piece_bytes_;
  u64 piece_count_;
  std::vector<Link> links_;
  std::atomic<bool> enough_ = false;
  alignas(64) std::atomic<u64> next_index_ = 0;
  alignas(64) std::atomic<u64> arrivals_ = 0;
  // Only the confirming thread touches the rest.
  u64 confirmed_ = 0;
  bool halted_ = false;
  Result result_;
};

namespace {

/// Pieces are confirmed every few microseconds, which is less than it takes to wake a thread.
void pause_briefly(int& tries) {
  constexpr int yields_before_sleeping = 500;
  if (++tries < yields_before_sleeping) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

}  // namespace

void ParallelWalk::work(Chain& chain, const PartConsumer& consume, unsigned worker) {
  std::array<Piece, pieces_per_thread>& pieces = pieces_[worker];
  std::array<std::atomic<u64>, pieces_per_thread> verdicts{};
  std::array<bool, pieces_per_thread> pending{};
  std::exception_ptr failure;
  for (int tries = 0;;) {
    pool_.give_way(worker);
    // The lowest free buffer is the one most likely to be in cache.
    const std::size_t vacant = std::ranges::find(pending, false) - pending.begin();
    if (vacant < pending.size() && chain.read_next(pieces[vacant], verdicts[vacant])) {
      pending[vacant] = true;
      tries = 0;
    } else if (std::ranges::count(pending, true) == 0) {
      break;
    } else {
      pause_briefly(tries);
    }
    for (std::size_t slot = 0; slot < pending.size(); ++slot) {
      const u64 verdict = pending[slot] ? verdicts[slot].load(std::memory_order_acquire) : Chain::undecided;
      if (verdict == Chain::undecided) continue;
      pending[slot] = false;
      if (verdict == Chain::refused || pieces[slot].frames().empty() || failure) continue;
      try {
        consume({.first_record = verdict, .bytes = pieces[slot].bytes(), .frames = pieces[slot].frames()},
                worker);
      } catch (...) {
        // The chain still points at this thread's other pieces, so they must be waited for.
        failure = std::current_exception();
        chain.stop();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

ParallelWalk::Result ParallelWalk::run(const RandomAccess& file, const Request& request,
                                       const PartConsumer& consume) {
  Chain chain(file, request, piece_bytes_, pool_.threads() * pieces_per_thread + 1);
  pool_.for_each(
      smaller<u64>(pool_.threads(), chain.piece_count()),
      [&](std::size_t, unsigned worker) { work(chain, consume, worker); }, ThreadPool::Priority::background);
  return chain.result();
}

}  // namespace wiremill::capture
