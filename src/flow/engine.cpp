#include "flow/engine.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <numeric>
#include <utility>

#include "core/device_choice.hpp"
#include "core/placement.hpp"
#include "flow/open_stream.hpp"
#include "wiremill/error.hpp"

namespace wiremill::flow {
namespace {

/// When an epoch's records end: the median of the last three, which one wild timestamp cannot move far.
Nanoseconds closing_time(const Epoch& epoch) {
  if (epoch.watermark) return *epoch.watermark;
  std::vector<Nanoseconds> times;
  times.reserve(epoch.final_times.size());
  for (const auto& [record, time] : epoch.final_times) times.push_back(time);
  std::ranges::sort(times);
  return times.empty() ? no_time : times[times.size() / 2];
}

/// Wide rows come in smaller batches, and an interface's rounds are seldom full.
Limits fitted(Limits limits, const FlowSchema& schema, bool live) {
  constexpr std::size_t max_batch_bytes = std::size_t{96} << 20;
  constexpr u32 live_round_records = 1U << 18;
  limits.batch_rows = smaller(limits.batch_rows, round_up(max_batch_bytes / schema.raw_row_bytes(), 64));
  if (live) limits.round_records = smaller(limits.round_records, live_round_records);
  return limits;
}

/// `plain_records` counts the input that is neither compressed nor a pipe: the rest arrives too slowly for
/// the device to matter.
double seconds_saved_by_gpu(unsigned threads, u64 plain_records) {
  // Measured on an H100 host. Reading the file costs both devices the same, and is left out.
  constexpr double cpu_thread_seconds_per_record = 120e-9;
  constexpr double gpu_thread_seconds_per_record = 25e-9;
  constexpr double gpu_seconds_per_record = 1.5e-9;
  const double saved_per_record = cpu_thread_seconds_per_record / threads -
                                  larger(gpu_thread_seconds_per_record / threads, gpu_seconds_per_record);
  return saved_per_record * static_cast<double>(plain_records);
}

/// Warns of the rules that gave no row its label.
void note_idle_rules(const LabelSchedule& labels, const std::vector<u64>& counts,
                     std::vector<std::string>& notes) {
  constexpr std::size_t most_named = 10;
  std::size_t idle = 0;
  for (std::size_t index = 0; const LabelRule& rule : labels.rules()) {
    if (counts[index++] == 0 && ++idle <= most_named)
      notes.push_back(fmt::format("{}: row {} ({}) matches no flow that an earlier rule left", labels.name(),
                                  rule.row, rule.label));
  }
  if (idle > most_named)
    notes.push_back(fmt::format("{}: {} more rules match no flow", labels.name(), idle - most_named));
}

}  // namespace

Engine::Engine(Context context, const std::vector<CaptureInput>& inputs, const FlowOptions& options,
               const Limits& limits, const std::stop_token& cancel, std::unique_ptr<capture::Stream> stream)
    : context_(std::move(context)),
      settings_(options, limits.max_row_packets),
      schema_(options, settings_),
      limits_(fitted(limits, schema_, live_input(inputs) != nullptr)),

      on_cancel_(cancel, [this] { stop_.request_stop(); }),
      intake_(settings_, live_input(inputs) != nullptr ? "" : options.filter, schema_.needs_names(),
              context_.resources().pool.worker_slots()),

      names_(context_.resources().pool),
      reader_(stream ? std::move(stream)
                     : open_stream(context_.resources().pool, inputs, options, schema_.needs_names(),
                                   stop_.get_token())),
      backend_(choose_backend()),
      window_(*reader_, intake_, *backend_, limits_.round_records, stop_) {
  settings_.rules.work = schema_.work();
  if (options.labels) stats_.labels = std::make_shared<const LabelSchedule>(options.labels());
  annotator_ = std::make_unique<Annotator>(context_.resources(), schema_, names_, stats_.labels);
  if (stats_.labels) {
    stats_.input.notes.insert(stats_.input.notes.begin(), stats_.labels->notes().begin(),
                              stats_.labels->notes().end());
    stats_.label_counts = annotator_->label_counts();
  }
}

std::unique_ptr<Backend> Engine::choose_backend() {
  stats_.input = reader_->report();
  if (reader_->watermark()) stats_.packets_dropped = 0;
  const u64 records = reader_->expected_plain_records();
  const BackendOptions backend_options{.decode = settings_.decode,
                                       .convention = settings_.rules.convention,
                                       .annex = schema_.annex(),
                                       .round_records = limits_.round_records,
                                       .expected_records = reader_->all_plain() ? records : ~u64{0}};
  DeviceChoice choice =
      choose_device(context_.options().device, seconds_saved_by_gpu(context_.threads(), records));
  stats_.device = choice.device;
  stats_.threads = context_.threads();
  stats_.device_note = std::move(choice.note);
#ifdef WIREMILL_WITH_CUDA
  if (choice.device == Device::gpu) return make_cuda_backend(context_.resources(), backend_options);
#endif
  return make_cpu_backend(context_.resources(), backend_options);
}

std::optional<Table> Engine::next(Delivery delivery) {
  if (failure_) std::rethrow_exception(failure_);
  try {
    while (batches_.empty() && written_rows_ == finished_rows_) {
      if (fold_round()) continue;
      complete_stats();
      return std::nullopt;
    }
    if (stop_.stop_requested()) throw Cancelled();
    if (batches_.empty() && delivery == Delivery::in_place && stats_.device == Device::gpu &&
        !schema_.has_derived()) {
      batches_.push_back(write_batch_on_gpu());
    } else if (batches_.empty()) {
      write_batches();
    }
    Table batch =
        schema_.has_derived() ? annotator_->annotate(batches_.front()) : std::move(batches_.front());
    batches_.pop_front();
    stats_.flows += latest_rows_ = batch.rows();
    if (stats_.packets_dropped) stats_.packets_dropped = reader_->progress().packets_dropped;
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
  return {std::move(findings.fragments), settings_.decode.measure};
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
    // An interface cannot be read ahead, but what it will bring lies after its watermark.
    if (const auto now = later->watermark) {
      upcoming.push_back({.first = *now, .last = *now + max_disorder});
      break;
    }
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
      (!epoch.watermark && records_since_sweep_ * flows_per_record < open_flows_))
    return false;
  records_since_sweep_ = 0;
  return true;
}

void Engine::complete_stats() {
  stats_.input = reader_->report();
  stats_.packets_read = reader_->records_read();
  stats_.packets_in_flows =
      stats_.packets_read - std::reduce(skipped_.begin(), skipped_.end()) - late_packets_;
  for (std::size_t reason = 1; reason < skipped_.size(); ++reason) {
    if (skipped_[reason] != 0)
      stats_.packets_skipped[std::string(packet::skip_names[reason])] = skipped_[reason];
  }
  if (late_packets_ != 0) stats_.packets_skipped["after_early_row"] = late_packets_;
  if (stats_.packets_dropped) stats_.packets_dropped = reader_->progress().packets_dropped;
  if (!stats_.labels) return;
  std::vector<std::string>& notes = stats_.input.notes;
  notes.insert(notes.begin(), stats_.labels->notes().begin(), stats_.labels->notes().end());
  stats_.label_counts = annotator_->label_counts();
  note_idle_rules(*stats_.labels, stats_.label_counts, notes);
}

bool Engine::fold_round() {
  Epoch* epoch = window_.wait_for(round_);
  if (epoch == nullptr) return false;
  Epoch* next_epoch = window_.wait_for(round_ + 1);
  const std::vector<TimeRange> upcoming = look_ahead(*epoch);
  auto& [previous, current, next] = fragments_;
  previous = std::exchange(current, round_ == 0 ? collect(epoch) : std::move(next));
  next = collect(next_epoch);

  if (const Nanoseconds closing = closing_time(*epoch); closing != no_time) end_time_ = closing;
  Round round{.number = round_,
              .first_record = epoch->first_record,
              .records = epoch->records,
              .rules = settings_.rules,
              .upcoming = {.ranges = upcoming.data(), .count = static_cast<u32>(upcoming.size())},
              .is_last = next_epoch == nullptr,
              .end_time = end_time_};
  round.sweeps = is_sweep_due(round, *epoch);
  ThreadPool& pool = context_.resources().pool;
  const u64 end_record = round.first_record + round.records;
  const std::vector<u32> noted =
      names_.open_round(intake_.findings_before(end_record), round.first_record, end_record);
  FoldResult result = backend_->fold(
      *epoch->store, {.resolved = current.resolve(previous, next, pool), .noted = noted}, round);
  names_.assign(result.noted);
  late_packets_ += result.late_packets;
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
  // Among a few columns, or another layout's, finding the empty ones would cost more than it saves.
  const bool surveys =
      settings_.rules.convention == Convention::native && max_batches * schema().size() > max_columns;
  ColumnSet used;
  used.fill(1);
  if (surveys) used = backend_->survey_rows(written_rows_, rows);
  was_sparse_ = max_batches * std::ranges::count(used, 1) <= max_columns;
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
