#include "flow/engine.hpp"

#include <algorithm>

#include <numeric>
#include <random>
#include <utility>

#include "core/placement.hpp"
#include "flow/device_choice.hpp"
#include "wiremill/error.hpp"

namespace wiremill::flow {
namespace {

/// When an epoch's records end: the median of the last three, which one wild timestamp cannot move far.
Nanoseconds closing_time(const Epoch& epoch) {
  std::vector<Nanoseconds> times;
  times.reserve(epoch.final_times.size());
  for (const auto& [record, time] : epoch.final_times) times.push_back(time);
  std::ranges::sort(times);
  return times.empty() ? no_time : times[times.size() / 2];
}

}  // namespace

u64 random_hash_seed() {
  std::random_device random;
  return u64{random()} << 32 | random();
}

Engine::Engine(Context context, const std::vector<CaptureInput>& inputs, const FlowOptions& options,
               const Limits& limits, const std::stop_token& cancel)
    : context_(std::move(context)),
      limits_(limits),
      settings_(options, limits.max_row_packets),
      schema_(settings_),
      on_cancel_(cancel, [this] { stop_.request_stop(); }),
      reader_(context_.resources().pool, inputs, options.batch_bytes, stop_.get_token()),
      backend_(choose_backend()),
      window_(reader_, *backend_, limits.round_records, stop_) {}

std::unique_ptr<Backend> Engine::choose_backend() {
  stats_.input = reader_.report();
  const u64 records = reader_.expected_plain_records();
  const BackendOptions backend_options{.decode = settings_.decode,
                                       .round_records = limits_.round_records,
                                       .expected_records = reader_.all_plain() ? records : ~u64{0}};
  DeviceChoice choice = choose_device(context_.resources(), backend_options, records);
  stats_.device = choice.device;
  stats_.threads = context_.threads();
  stats_.device_note = std::move(choice.note);
  return std::move(choice.backend);
}

std::optional<Table> Engine::next(Delivery delivery) {
  if (failure_) std::rethrow_exception(failure_);
  try {
    while (batches_.empty() && written_rows_ == finished_rows_) {
      if (!fold_round()) return std::nullopt;
    }
    if (stop_.stop_requested()) throw Cancelled();
    if (batches_.empty() && delivery == Delivery::in_place && stats_.device == Device::gpu) {
      batches_.push_back(write_batch_on_gpu());
    } else if (batches_.empty()) {
      write_batches();
    }
    Table batch = std::move(batches_.front());
    batches_.pop_front();
    stats_.flows += batch.rows();
    return batch;
  } catch (...) {
    // A round that failed half-way cannot be repeated, and going on would lose its rows.
    failure_ = std::current_exception();
    throw;
  }
}

FragmentSet Engine::collect(Epoch* epoch) {
  if (epoch == nullptr) return {};
  Findings findings = backend_->collect(*epoch->store);
  for (std::size_t reason = 0; reason < skipped_.size(); ++reason)
    skipped_[reason] += findings.skipped[reason];
  return FragmentSet(std::move(findings.fragments));
}

/// The times of the rounds that follow, up to the first that ends too late for disorder to reach back.
std::vector<TimeRange> Engine::look_ahead(Epoch& epoch) {
  normalise(epoch.times);
  const Nanoseconds latest = epoch.times.empty() ? 0 : epoch.times.back().last;
  std::vector<TimeRange> upcoming;
  for (u64 ahead = 1; ahead <= max_lookahead_rounds; ++ahead) {
    Epoch* later = window_.wait_for(round_ + ahead);
    if (later == nullptr) break;
    normalise(later->times);
    upcoming.insert(upcoming.end(), later->times.begin(), later->times.end());
    if (closing_time(*later) > latest && closing_time(*later) - latest > max_disorder) break;
  }
  normalise(upcoming);
  return upcoming;
}

/// A sweep visits every open flow, so it waits until enough packets have come to pay for it, and until the
/// capture has lasted long enough for any flow to expire.
bool Engine::is_sweep_due(const Round& round, const Epoch& epoch) {
  constexpr u64 flows_per_record = 4;
  for (const TimeRange range : epoch.times) seen_.widen(range);
  records_since_sweep_ += round.records;
  if (round.is_last) return true;
  const TimeRange alive = round.surely_alive();
  if (round.upcoming.count == 0 || (alive.first <= seen_.first && seen_.last <= alive.last) ||
      records_since_sweep_ * flows_per_record < open_flows_)
    return false;
  records_since_sweep_ = 0;
  return true;
}

bool Engine::fold_round() {
  Epoch* epoch = window_.wait_for(round_);
  if (epoch == nullptr) {
    stats_.input = reader_.report();
    stats_.packets_read = reader_.records_read();
    stats_.packets_in_flows = stats_.packets_read - std::reduce(skipped_.begin(), skipped_.end());
    for (std::size_t reason = 1; reason < skipped_.size(); ++reason) {
      if (skipped_[reason] != 0)
        stats_.packets_skipped[std::string(packet::skip_names[reason])] = skipped_[reason];
    }
    return false;
  }
  Epoch* next_epoch = window_.wait_for(round_ + 1);
  const std::vector<TimeRange> upcoming = look_ahead(*epoch);
  auto& [previous, current, next] = fragments_;
  previous = std::exchange(current, round_ == 0 ? collect(epoch) : std::move(next));
  next = collect(next_epoch);

  Round round{.number = round_,
              .first_record = round_ * limits_.round_records,
              .records = epoch->records,
              .rules = settings_.rules,
              .upcoming = {.ranges = upcoming.data(), .count = static_cast<u32>(upcoming.size())},
              .is_last = next_epoch == nullptr,
              .end_time = larger<Nanoseconds>(closing_time(*epoch), 0)};
  round.sweeps = is_sweep_due(round, *epoch);
  const FoldResult result =
      backend_->fold(*epoch->store, current.resolve(previous, next, context_.resources().pool), round);
  previous = {};
  current.drop_later();
  window_.pop();
  ++round_;
  open_flows_ = result.open_flows;
  stats_.peak_open_flows = larger<u64>(stats_.peak_open_flows, result.open_flows + result.finished_rows);
  finished_rows_ = result.finished_rows;
  written_rows_ = 0;
  return true;
}

/// Where most columns are zero, one batch has too few pages for all threads, so a block takes several.
void Engine::write_batches() {
  constexpr std::size_t max_batches = 3;
  const bool can_share = was_sparse_ && limits_.batch_rows % 8 == 0;
  std::size_t rows =
      smaller(limits_.batch_rows * (can_share ? max_batches : 1), finished_rows_ - written_rows_);
  const ColumnSet used = backend_->survey_rows(written_rows_, rows);
  was_sparse_ = max_batches * std::ranges::count(used, 1) <= column_count;
  if (!was_sparse_) rows = smaller(rows, limits_.batch_rows);

  const TableLayout layout = schema_.layout_for(rows, used);
  const Block block = context_.resources().memory->allocate(layout.bytes());
  backend_->write_rows(written_rows_, rows, schema_.places_in(layout), {block.get(), layout.bytes()},
                       Device::cpu);
  written_rows_ += rows;
  for (std::size_t first = 0; first < rows; first += limits_.batch_rows) {
    batches_.push_back(layout.adopt(block, first, smaller(limits_.batch_rows, rows - first), Device::cpu));
  }
}

Table Engine::write_batch_on_gpu() {
  const std::size_t rows = smaller(limits_.batch_rows, finished_rows_ - written_rows_);
  const TableLayout layout(schema_.schema(), rows);
  const Block block = allocate_on(Device::gpu, context_.resources(), layout.bytes());
  backend_->write_rows(written_rows_, rows, schema_.places_in(layout), {block.get(), layout.bytes()},
                       Device::gpu);
  written_rows_ += rows;
  return layout.adopt(block, 0, rows, Device::gpu);
}

}  // namespace wiremill::flow
