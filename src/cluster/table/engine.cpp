#include "cluster/table/engine.hpp"

#include <fmt/format.h>

#include "cluster/table/trainer.hpp"
#include "core/device_choice.hpp"
#include "wiremill/output.hpp"

namespace wiremill::cluster {

Engine::Engine(Context context, ClusterOptions options, std::unique_ptr<Input> input, Open reopen,
               std::stop_token stop)
    : context_(std::move(context)),
      options_(std::move(options)),
      input_(std::move(input)),
      reopen_(input_->origin() == Input::Origin::stored ? std::move(reopen) : nullptr),
      stop_(std::move(stop)),
      schema_(clustered_schema(input_->schema())) {
  DeviceChoice choice = choose_device(context_.options().device, 0);
  stats_.device = choice.device;
  stats_.device_note = std::move(choice.note);
  stats_.threads = context_.threads();
  stats_.input = input_->report();
  if (options_.clusters.empty()) throw UsageError("no number of clusters is given");
  if (options_.model) {
    assigner_ = std::make_unique<Assigner>(context_, *options_.model, input_->schema(), options_.decimal);
    source_ = input_.get();
  }
  if (options_.save_model.empty()) return;
  protect_inputs(context_, options_.save_model, stats_.input.paths);
  model_file_.emplace(options_.save_model);
  if (options_.model) save(*options_.model);
}

void Engine::fit() {
  const std::size_t share = (options_.memory_bytes != 0 ? options_.memory_bytes : usable_memory() / 2) / 2;
  std::optional<Trainer> trainer;
  std::size_t bytes = 0;
  while (const std::optional<Table> batch = input_->next()) {
    if (stop_.stop_requested()) throw Cancelled();
    if (!trainer) trainer.emplace(context_, options_, *batch, share, stop_);
    trainer->add({.table = *batch, .source = *input_, .file = input_->name()});
    rows_fitted_ += batch->rows();
    kept_.push_back(*batch);
    bytes += bytes_of(*batch);
    if (reopen_ && bytes > share) kept_.clear();
  }
  if (!trainer) throw UsageError("the input has no rows to cluster");
  stats_.input = input_->report();
  const ClusterModel model = trainer->fit(stats_);
  save(model);
  assigner_ =
      std::make_unique<Assigner>(context_, model, input_->schema(), options_.decimal, options_.weights);
  if (!kept_.empty()) return;
  reopened_ = reopen_();
  source_ = reopened_.get();
  if (source_->schema() != input_->schema()) throw FormatError("the input changed while it was being read");
}

std::optional<Table> Engine::next_assigned() {
  if (stop_.stop_requested()) throw Cancelled();
  if (!assigner_) fit();
  std::optional<Table> batch = source_ != nullptr ? source_->next() : std::nullopt;
  if (!kept_.empty()) {
    batch = std::move(kept_.front());
    kept_.pop_front();
  }
  if (!batch) return batch;
  const Input& source = source_ != nullptr ? *source_ : *input_;
  return assigner_->assign({.table = *batch, .source = source, .file = source.name()});
}

void Engine::finish() {
  assigner_->summarise(stats_);
  if (options_.model) {
    stats_.input = input_->report();
    stats_.inertia = assigner_->inertia();
    if (stats_.rows != 0) stats_.device = assigner_->device();
  } else if (stats_.rows != rows_fitted_) {
    throw FormatError("the input changed while it was being read");
  }
  for (const ClusterTrial& trial : stats_.trials) {
    if (!trial.has_converged)
      stats_.input.notes.push_back(fmt::format("the fit for k = {} had not converged after {} iterations",
                                               trial.clusters, trial.iterations));
  }
}

void Engine::save(const ClusterModel& model) {
  if (!model_file_) return;
  model_file_->write(model.to_json());
  model_file_->commit();
}

std::optional<Table> Engine::next() {
  if (failure_) std::rethrow_exception(failure_);
  if (has_ended_) return std::nullopt;
  try {
    std::optional<Table> batch = next_assigned();
    has_ended_ = !batch;
    if (has_ended_) finish();
    rows_before_latest_ = std::exchange(rows_delivered_, rows_delivered_ + (batch ? batch->rows() : 0));
    return batch;
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
}

}  // namespace wiremill::cluster
