#include "scan/search.hpp"

#include <algorithm>
#include <atomic>

#include "scan/cpu/sieve.hpp"
#include "wiremill/error.hpp"

namespace wiremill::scanning {
namespace {

class CpuSearch final : public Search {
 public:
  explicit CpuSearch(const Job& job)
      : job_(job),
        workers_(job.resources.pool.worker_slots(), {.sieve = {job.automaton.tables(), job.automaton.anchor(),
                                                               cpu::widest_loops(job.limits.vector_bits)}}) {}

  void start(const Window& window) override {
    window_ = window;
    // Neighbours overlap by the longest pattern.
    const u32 piece_bytes = larger(job_.limits.piece_bytes, 4 * job_.automaton.longest());
    pieces_.resize(divide_up(window.owned, piece_bytes));
    for (u32 begin = 0; Piece& piece : pieces_) {
      piece = {.begin = begin, .end = smaller(window.owned, begin + piece_bytes), .step = piece_bytes};
      begin += piece_bytes;
    }
    first_open_ = 0;
    held_hits_ = 0;
    search_pieces(ThreadPool::Priority::background);
  }

  std::optional<std::span<const Hit>> next() override {
    if (first_open_ == pieces_.size()) return std::nullopt;
    if (!pieces_[first_open_].has_searched) search_pieces(ThreadPool::Priority::foreground);
    hits_.clear();
    for (; first_open_ < pieces_.size() && pieces_[first_open_].has_searched; ++first_open_) {
      Piece& piece = pieces_[first_open_];
      const std::vector<Hit> found = std::move(piece.hits);
      hits_.insert(hits_.end(), found.begin(), found.end());
      piece.has_searched = false;
      if (piece.begin < piece.end) break;
    }
    held_hits_ -= hits_.size();
    return hits_;
  }

 private:
  struct Piece {
    /// What is left to search.
    u32 begin;
    u32 end;
    /// How much of that to try at once.
    u32 step;
    /// Whether `hits` are those up to `begin`, and have not been handed over.
    bool has_searched = false;
    std::vector<Hit> hits;
  };

  struct alignas(64) Worker {
    cpu::Sieve sieve;
    std::vector<u8> bytes;
    std::vector<Hit> hits;
  };

  /// In a flood, the later pieces wait until the earlier ones' hits have been taken.
  void search_pieces(ThreadPool::Priority priority) {
    ThreadPool& pool = job_.resources.pool;
    pool.for_each(
        pieces_.size() - first_open_,
        [&](std::size_t index, unsigned worker) {
          if (priority == ThreadPool::Priority::background) pool.give_way(worker);
          if (job_.stop.stop_requested()) throw Cancelled();
          Piece& piece = pieces_[first_open_ + index];
          if (!piece.has_searched && (index == 0 || held_hits_ < job_.limits.hits))
            search(piece, workers_[worker]);
        },
        priority);
  }

  void search(Piece& piece, Worker& worker) {
    const Automaton& automaton = job_.automaton;
    const Round& round = *window_.round;
    const u32 owned = smaller(piece.step, piece.end - piece.begin);
    Text text{.size = smaller(window_.size - piece.begin, owned + automaton.longest() - 1), .owned = owned};
    if (round.bytes != nullptr) {
      text.bytes = round.bytes + window_.at + piece.begin;
    } else {
      if (worker.bytes.size() < text.size) worker.bytes.resize(text.size);
      round.read(window_.at + piece.begin, std::span(worker.bytes).first(text.size));
      text.bytes = worker.bytes.data();
    }

    std::vector<Hit>& hits = worker.hits;
    for (;; piece.step = text.owned = divide_up(text.owned, 4)) {
      hits.clear();
      const std::size_t most = text.owned == 1 ? max_patterns : job_.limits.hits / 4;
      if (!worker.sieve.find(text, most, hits)) continue;
      if (!std::ranges::is_sorted(hits)) std::ranges::sort(hits);
      if (automaton.tangles().resolve(text, automaton.tables().ignores_case, most, hits)) break;
    }
    for (Hit& hit : hits) hit += make_hit(piece.begin, 0);
    piece.hits = hits;
    piece.begin += text.owned;
    piece.has_searched = true;
    if (!hits.empty()) held_hits_ += hits.size();
  }

  Job job_;
  std::vector<Worker> workers_;
  Window window_;
  std::vector<Piece> pieces_;
  std::size_t first_open_ = 0;
  std::atomic<std::size_t> held_hits_ = 0;
  std::vector<Hit> hits_;
};

}  // namespace

Searches make_cpu_searches(const Job& job) {
  return {std::make_unique<CpuSearch>(job), std::make_unique<CpuSearch>(job)};
}

}  // namespace wiremill::scanning
