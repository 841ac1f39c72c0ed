#include "quantile/table/engine.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/device_choice.hpp"
#include "quantile/histogram.hpp"
#include "quantile/table/settings.hpp"
#include "wiremill/output.hpp"

namespace wiremill::quantile {
namespace {

/// A group with this many values gets all threads, or the GPU.
constexpr u64 large_group_values = 512 << 10;

constexpr std::size_t batch_rows = 64 << 10;

Table empty_table(const Schema& schema) {
  static constexpr i32 no_text = 0;
  return {std::make_shared<Schema>(schema), 0, std::vector(schema.size(), Column{.offsets = &no_text}),
          nullptr};
}

}  // namespace

Engine::Engine(Context context, QuantileOptions options, const std::stop_token& cancel)
    : context_(std::move(context)),
      options_(std::move(options)),
      scale_(scale_for(options_.relative_error.value_or(usual_relative_error))),
      on_cancel_(cancel, [this] { stop_.request_stop(); }),
      backend_options_{.resources = context_.resources(),
                       .stop = stop_.get_token(),
                       .memory_bytes = options_.memory_bytes} {
  check_options(options_);
  layout_.quantiles = options_.quantiles;
  if (options_.window) layout_.windows.emplace(options_);
  // Reading a table takes longer than counting it, so the GPU saves nothing.
  DeviceChoice choice = choose_device(context_.options().device, 0);
  stats_.device = choice.device;
  stats_.device_note = std::move(choice.note);
  stats_.threads = context_.threads();
}

Engine::Engine(Context context, QuantileOptions options, const std::stop_token& cancel, const Open& open,
               const FlowOptions& flows)
    : Engine(std::move(context), std::move(options), cancel) {
  input_ = open(stop_.get_token());
  stats_.input = input_->report();
  stats_.is_exact = !uses_sketch(options_, input_->origin() != Input::Origin::stored);
  if (input_->kind() == Input::Kind::flows) check_flow_columns(input_->schema(), options_, flows);
  input_->narrow(Roles(input_->schema(), options_, input_->origin()).all());
  const Schema& schema = input_->schema();
  const Roles& roles = roles_.emplace(schema, options_, input_->origin());
  for (const std::size_t place : roles.keys) layout_.keys.push_back(schema[place]);
  for (Field& key : layout_.keys) key.nullable = true;
  if (layout_.windows && !layout_.windows->lateness)
    layout_.windows->lateness = usual_lateness(*input_, flows, roles.time ? schema[*roles.time].name : "");
  if (layout_.windows && layout_.windows->panes > 1)
    slider_ = std::make_unique<Slider>(layout_.windows->panes);
  open_sketch_file();

  backend_ = make_backend(stats_.device, backend_options_);
  const u64 large =
      stats_.device == Device::gpu && roles.keys.empty() && !layout_.windows ? 1 : large_group_values;
  if (stats_.is_exact) {
    exact_ = std::make_unique<ExactStore>(backend_options_, *backend_, large);
  } else {
    sketches_ = std::make_unique<SketchStore>(backend_options_, *backend_, large, scale_);
  }
  read_ahead_ = std::make_unique<ReadAhead>(*input_, stop_);
}

Engine::Engine(Context context, QuantileOptions options, const std::vector<std::string>& sketch_files)
    : Engine(std::move(context), std::move(options), std::stop_token()) {
  if (options_.window || !uses_sketch(options_, true))
    throw UsageError("saved sketches give neither windows nor exact quantiles");
  stats_.is_exact = false;
  stats_.device = Device::cpu;
  stats_.input.paths = sketch_files;
  open_sketch_file();
  std::vector<Summary> loaded =
      load_summaries(sketch_files, options_, options_.relative_error ? scale_ : max_scale, layout_);
  for (const std::string& name : layout_.columns) stats_.columns.emplace_back(name, ValueCounts{});
  has_ended_ = true;
  deliver(std::move(loaded));
  schema_ = layout_.make_schema();
}

void Engine::open_sketch_file() {
  if (options_.save_sketch.empty()) return;
  protect_inputs(context_, options_.save_sketch, stats_.input.paths);
  check_sketch_name(options_.save_sketch);
  sketch_file_.emplace(options_.save_sketch);
  if (layout_.windows && input_->origin() != Input::Origin::stored) sketch_file_->reveal();
}

/// A round that failed half-way cannot be repeated, and going on would lose its rows.
void Engine::remembering_failure(const std::function<void()>& work) {
  if (failure_) std::rethrow_exception(failure_);
  try {
    work();
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
}

const Schema& Engine::schema() {
  if (!schema_) remembering_failure([&] { settle_schema(); });
  return *schema_;
}

void Engine::settle_schema() {
  const std::optional<std::size_t> time = roles_ ? roles_->time : std::nullopt;
  const bool has_text_for_time = time && input_->schema()[*time].type == Type::text;
  if (time && input_->schema()[*time].type == Type::local_time) layout_.time_type = Type::local_time;
  while (stats_.is_exact ? !has_ended_ : has_text_for_time && !intake_) read_round();
  schema_ = layout_.make_schema();
}

void Engine::start_intake(const Table& first) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): whatever has an input has roles.
  const Roles& roles = *roles_;
  intake_ =
      std::make_unique<Intake>(context_.resources().pool, first, roles, options_, layout_.windows, stats_);
  layout_.time_type = intake_->time_type();
  for (const std::size_t place : intake_->roles().values) {
    layout_.columns.push_back(first.schema()[place].name);
    stats_.columns.emplace_back(layout_.columns.back(), ValueCounts{});
  }
}

void Engine::read_round() {
  Round round = read_ahead_->take(input_->origin() != Input::Origin::stored || options_.lateness);
  if (!intake_ && round.batches.empty() && !round.is_last) return;
  if (!intake_) start_intake(round.batches.empty() ? empty_table(input_->schema()) : round.batches[0].table);
  const bool is_idle = round.batches.empty();
  std::vector<Slice> slices = intake_->take(std::exchange(round.batches, {}));
  if (exact_) {
    exact_->add(std::move(slices));
  } else {
    sketches_->add(std::move(slices));
  }
  if (round.is_last) finish_input();
  if (round.is_last || !layout_.windows) return;
  // While rows come, the clock may be ahead of those that wait to be read.
  if (!intake_->roles().time || (is_idle && input_->origin() == Input::Origin::interface))
    intake_->advance_to(round.time);
  const i64 open = layout_.windows->first_open_pane(intake_->latest());
  if (std::exchange(first_open_pane_, open) != open) deliver(sketches_->take(open));
}

void Engine::finish_input() {
  has_ended_ = true;
  first_open_pane_ = std::numeric_limits<i64>::max();
  stats_.input = input_->report();
  if (stats_.rows_late != 0) {
    stats_.input.damage.push_back(
        {.path = input_->name(),
         .reason = fmt::format("rows that came after their window had closed are left out: {}. "
                               "A larger lateness waits for them",
                               stats_.rows_late)});
  }
  if (stats_.rows_without_time != 0)
    stats_.input.notes.push_back(
        fmt::format("rows without a time are in no window: {}", stats_.rows_without_time));
  if (const std::vector<std::string>& doubtful = intake_->roles().doubtful; !doubtful.empty())
    stats_.input.notes.push_back(fmt::format(
        "columns whose first rows hold few or no numbers are left out unless they are named: '{}'",
        fmt::join(doubtful, "', '")));

  if (stats_.rows_read == 0 && layout_.keys.empty() && !layout_.windows) {
    exact_.reset();
    deliver({{.columns = std::vector(layout_.columns.size(), Histogram{.scale = scale_})}});
  } else if (exact_) {
    exact_->finish(intake_->value_types(), layout_.quantiles, options_.interpolation);
    layout_.value_type = exact_->value_type();
    stats_.bytes_spilled = exact_->bytes_spilled();
    for (std::size_t column = 0; auto& [name, counts] : stats_.columns) counts = exact_->counts_of(column++);
  } else {
    deliver(sketches_->take(std::nullopt));
  }
}

/// Only when all that was delivered before is written.
void Engine::deliver(std::vector<Summary> summaries) {
  for (const Summary& summary : summaries) {
    for (std::size_t column = 0; auto& [name, counts] : stats_.columns)
      counts += summary.columns[column++].counts;
  }
  if (sketch_file_) save_summaries(summaries, layout_, *sketch_file_);
  if (slider_) {
    slider_->add(std::move(summaries));
  } else {
    summaries_ = std::move(summaries);
    groups_written_ = 0;
  }
}

void Engine::write_summary(const Summary& summary, RowWriter& rows) const {
  rows.start_group(summary.key);
  for (std::size_t column = 0; const Histogram& histogram : summary.columns) {
    rows.start_column(column++, Type::float64, histogram.counts);
    for (const Quantile& quantile : layout_.quantiles) {
      if (const std::optional<Estimate> found = estimate(histogram, quantile)) {
        rows.add(found->value, found->relative_error);
      } else {
        rows.add({}, stats_.is_exact ? 0 : relative_error_at(histogram.scale));
      }
    }
  }
}

/// Says whether any group was ready.
bool Engine::make_batches() {
  if (slider_ && groups_written_ == summaries_.size()) {
    summaries_ = slider_->take(first_open_pane_);
    groups_written_ = 0;
  }
  const std::size_t left = (exact_ ? exact_->size() : summaries_.size()) - groups_written_;
  if (left == 0) return false;
  if (stop_.stop_requested()) throw Cancelled();
  ThreadPool& pool = context_.resources().pool;
  const std::size_t run = divide_up(batch_rows, layout_.columns.size() * layout_.quantiles.size());
  const std::size_t count = smaller(left, 2 * run * pool.threads());
  std::vector<std::optional<Table>> made(divide_up(count, run));
  pool.for_each(made.size(), [&](std::size_t index, unsigned) {
    const std::size_t first = groups_written_ + index * run;
    const std::size_t end = smaller(first + run, groups_written_ + count);
    RowWriter rows(layout_, schema_, end - first);
    for (std::size_t group = first; group < end; ++group) {
      if (exact_) {
        exact_->write(group, rows);
      } else {
        write_summary(std::exchange(summaries_[group], {}), rows);
      }
    }
    made[index] = rows.finish();
  });
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): each task has made its batch.
  for (std::optional<Table>& batch : made) batches_.push_back(std::move(*batch));
  groups_written_ += count;
  stats_.groups += count;
  return true;
}

std::optional<Table> Engine::next() {
  schema();
  remembering_failure([&] {
    while (batches_.empty() && !make_batches() && !has_ended_) read_round();
    if (!batches_.empty() || !sketch_file_) return;
    if (stats_.groups == 0) save_empty_columns(layout_, scale_, *sketch_file_);
    sketch_file_->commit();
    sketch_file_.reset();
  });
  if (batches_.empty()) return std::nullopt;
  Table batch = std::move(batches_.front());
  batches_.pop_front();
  rows_before_latest_ = std::exchange(rows_delivered_, rows_delivered_ + batch.rows());
  return batch;
}

}  // namespace wiremill::quantile
