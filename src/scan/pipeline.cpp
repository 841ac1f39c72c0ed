#include "scan/pipeline.hpp"

#include <utility>

#include "core/device_choice.hpp"
#include "wiremill/error.hpp"

namespace wiremill::scanning {
namespace {

/// Reading costs both devices the same, and is left out.
double seconds_saved_by_gpu(const Job& job, u64 bytes) {
  constexpr double cycles_per_second = 1.5e9;  // Of a server's thread that shares its core.
  constexpr double bus_bytes_per_second = 45e9;
  const double cpu_seconds = job.automaton.plan().cycles / cycles_per_second / job.resources.pool.threads();
  return (cpu_seconds - 1 / bus_bytes_per_second) * static_cast<double>(bytes);
}

}  // namespace

Pipeline::Pipeline(const Job& job, NextRound next_round, u64 host_bytes, bool on_gpu)
    : job_(job), next_round_(std::move(next_round)) {
  DeviceChoice choice{.device = Device::gpu, .note = {}};
  if (!on_gpu) choice = choose_device(job.resources.options.device, seconds_saved_by_gpu(job, host_bytes));
  device_ = choice.device;
  device_note_ = std::move(choice.note);
#ifdef WIREMILL_WITH_CUDA
  if (device_ == Device::gpu) searches_ = make_cuda_searches(job);
#endif
  if (device_ == Device::cpu) searches_ = make_cpu_searches(job);
}

void Pipeline::refill(std::size_t index) {
  Slot& slot = slots_[index];
  slot.window = {};
  while (next_round_ && (!round_ || cut_ == round_->owned)) {
    round_.reset();
    round_ = next_round_();
    cut_ = 0;
    if (!round_) next_round_ = nullptr;
  }
  if (!round_) return;
  const auto owned = static_cast<u32>(smaller<u64>(job_.limits.window_bytes, round_->owned - cut_));
  const auto size = static_cast<u32>(smaller<u64>(owned + job_.automaton.longest() - 1, round_->size - cut_));
  slot.window = {.round = round_, .at = cut_, .size = size, .owned = owned};
  cut_ += owned;
  const bool is_worth_a_thread = size > Limits{}.piece_bytes;
  slot.started = std::async(is_worth_a_thread ? std::launch::async : std::launch::deferred, &Search::start,
                            searches_[index].get(), slot.window);
}

std::optional<Found> Pipeline::next() {
  if (!std::exchange(has_begun_, true)) {
    refill(0);
    refill(1);
  }
  for (;; turn_ ^= 1) {
    if (job_.stop.stop_requested()) throw Cancelled();
    Slot& slot = slots_[turn_];
    if (!slot.window.round) return std::nullopt;
    if (slot.started.valid()) slot.started.get();
    if (const auto hits = searches_[turn_]->next())
      return Found{.round = slot.window.round.get(), .at = slot.window.at, .hits = *hits};
    refill(turn_);
  }
}

}  // namespace wiremill::scanning
