#include "cluster/backend.hpp"

#include <algorithm>
#include <optional>

#include "cluster/cpu/searcher.hpp"
#include "cluster/fitter.hpp"
#include "core/vectors.hpp"

namespace wiremill::cluster {
namespace {

using namespace cpu;

struct alignas(64) Worker {
  Worker(const Targets& targets, std::size_t sums)
      : searcher(targets), moved(sums), is_touched(targets.centres.size()) {}

  Searcher searcher;
  /// What this step adds to the sums, and the clusters where that is not zero.
  Sums moved;
  std::vector<u8> is_touched;
  u64 changed = 0;
};

void shrink_leads(std::span<Nearest> nearest, const float* losses) {
  WIREMILL_INDEPENDENT
  for (Nearest& row : nearest) row = {.label = row.label, .lead = 0.999'999F * row.lead - losses[row.label]};
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(Job job) : job_(std::move(job)) {}

  std::vector<Moments> survey() override { return survey_on_host(job_); }
  Centres rows_at(std::span<const u64> rows) override { return rows_on_host(job_.data, rows); }

  void restart(const Frame& frame, const Centres& first) override {
    frame_ = &frame;
    scale_ = frame.scale_for(first);
    targets_.reset();
    if (nearest_.empty()) nearest_ = per_row<Nearest>(job_.resources, job_.data.rows);
    workers_ = std::vector<std::unique_ptr<Worker>>(job_.resources.pool.worker_slots());
  }

  u64 step(const Centres& centres, Sums* sums) override {
    const std::vector<float> losses = targets_ ? losses_of_lead(centres) : std::vector<float>();
    targets_ = std::make_unique<Targets>(loops_, *frame_, scale_, centres);
    for_each_block(job_.resources.pool, job_.stop, job_.data,
                   [&](const auto* rows, std::size_t first, std::size_t count, unsigned slot) {
                     if (!workers_[slot])
                       workers_[slot] =
                           std::make_unique<Worker>(*targets_, sums != nullptr ? sums->size() : 0);
                     step_block(*workers_[slot], losses, rows, first, count);
                   });
    if (sums != nullptr) collect(*sums);
    u64 changed = 0;
    for (const auto& worker : workers_) changed += worker ? std::exchange(worker->changed, 0) : 0;
    return changed;
  }

  void measure(std::span<i32> labels, std::span<double> squared_distances) override {
    const u32 columns = job_.data.columns;
    for_each_block(job_.resources.pool, job_.stop, job_.data,
                   [&](const auto* rows, std::size_t first, std::size_t count, unsigned) {
                     with_widest_vectors([&] {
                       for (std::size_t row = first; row < first + count; ++row, rows += columns) {
                         labels[row] = nearest_[row].label;
                         squared_distances[row] =
                             squared_distance(rows, targets_->centres[labels[row]].data(), columns);
                       }
                     });
                   });
  }

 private:
  /// Hamerly's bound: a row's lead shrinks by at most its own centre's move and the largest of the others'.
  [[nodiscard]] std::vector<float> losses_of_lead(const Centres& centres) const {
    std::vector<float> moves(centres.size());
    for (std::size_t index = 0; index < moves.size(); ++index) {
      const double squared =
          squared_distance(centres[index].data(), targets_->centres[index].data(), centres.columns);
      moves[index] = static_cast<float>(1.0001 * scale_ * std::sqrt(squared));
    }
    const auto fastest = std::ranges::max_element(moves);
    const float largest = std::exchange(*fastest, 0);
    const float second = std::ranges::max(moves);
    for (float& move : moves) move += largest;
    *fastest += second;
    return moves;
  }

  /// `losses` is empty in the first step.
  template <class T>
  void step_block(Worker& worker, std::span<const float> losses, const T* rows, std::size_t first,
                  std::size_t count) {
    const std::size_t columns = job_.data.columns;
    const std::span<Nearest> nearest = nearest_.subspan(first, count);
    if (losses.empty()) std::ranges::fill(nearest, Nearest{.label = no_label, .lead = 0});
    std::array<u16, block_rows + 1> doubtful;
    std::size_t doubts = 0;
    if (!losses.empty()) with_widest_vectors([&] { shrink_leads(nearest, losses.data()); });
    for (std::size_t row = 0; row < count; ++row) {
      doubtful[doubts] = row;
      doubts += nearest[row].lead > 0 ? 0 : 1;
    }

    for (std::size_t done = 0; done < doubts; done += batch_rows) {
      const auto size = smaller<std::size_t>(batch_rows, doubts - done);
      std::array<const T*, batch_rows> chosen;
      std::array<const T*, batch_rows> coming;
      for (std::size_t at = 0; at < size; ++at) {
        chosen[at] = rows + doubtful[done + at] * columns;
        coming[at] = rows + doubtful[smaller(done + size + at, doubts - 1)] * columns;
      }
      std::array<Nearest, batch_rows> found;
      worker.searcher.search<T>(*targets_, {chosen.data(), size}, coming.data(), found.data());
      // Which rows change cannot be predicted, so they are found without a branch.
      std::array<i32, batch_rows> before;
      u64 changes = 0;
      for (std::size_t at = 0; at < size; ++at) {
        before[at] = std::exchange(nearest[doubtful[done + at]], found[at]).label;
        changes |= u64{before[at] != found[at].label} << at;
      }
      worker.changed += std::popcount(changes);
      if (worker.moved.empty()) continue;
      with_widest_vectors([&] {
        for (; changes != 0; changes &= changes - 1) {
          const int at = std::countr_zero(changes);
          move(worker, chosen[at], job_.data.weight(first + doubtful[done + at]), found[at].label,
               before[at]);
        }
      });
    }
  }

  template <class T>
  void move(Worker& worker, const T* row, double weight, i32 to, i32 from) const {
    const auto sums_of = [&](i32 label) {
      worker.is_touched[label] = 1;
      return &worker.moved[label * frame_->sums_of_cluster()];
    };
    if (from == no_label) {
      frame_->move_row(row, weight, sums_of(to), nullptr);
    } else {
      frame_->move_row(row, weight, sums_of(to), sums_of(from));
    }
  }

  void collect(Sums& sums) {
    const std::size_t size = frame_->sums_of_cluster();
    const std::size_t clusters = sums.size() / size;
    const std::size_t run = divide_up(8192, size);
    job_.resources.pool.for_each(divide_up(clusters, run), [&](std::size_t index, unsigned) {
      for (const auto& worker : workers_) {
        for (std::size_t cluster = index * run; worker && cluster < smaller(clusters, (index + 1) * run);
             ++cluster) {
          if (std::exchange(worker->is_touched[cluster], 0) == 0) continue;
          for (std::size_t at = cluster * size; at < (cluster + 1) * size; ++at)
            sums[at] += std::exchange(worker->moved[at], 0);
        }
      }
    });
  }

  Job job_;
  Loops loops_ = widest_loops();
  const Frame* frame_ = nullptr;
  double scale_ = 1;
  std::unique_ptr<Targets> targets_;
  PerRow<Nearest> nearest_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const Job& job) { return std::make_unique<CpuBackend>(job); }

}  // namespace wiremill::cluster
