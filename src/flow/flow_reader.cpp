#include <utility>

#include "flow/engine.hpp"

#include "wiremill/flow.hpp"

namespace wiremill {

FlowReader::FlowReader(const Context& context, const std::vector<CaptureInput>& inputs,
                       const FlowOptions& options, const std::stop_token& cancel)
    : engine_(std::make_unique<flow::Engine>(context, inputs, options, flow::Limits{}, cancel)) {}

FlowReader::~FlowReader() = default;

const Schema& FlowReader::schema() const { return engine_->schema(); }

std::optional<Table> FlowReader::next() { return engine_->next(); }

std::optional<Table> FlowReader::next_in_place() { return engine_->next(flow::Delivery::in_place); }

const FlowStats& FlowReader::stats() const { return engine_->stats(); }

Progress FlowReader::progress() const { return engine_->progress(); }

std::uint64_t FlowReader::row_number(std::size_t row) const {
  return engine_->rows_before_latest() + row + 1;
}

void FlowReader::stop() { engine_->stop(); }

Flows flows(const Context& context, const std::vector<CaptureInput>& inputs, const FlowOptions& options) {
  FlowReader reader(context, inputs, options);
  std::vector<Table> batches;
  while (std::optional<Table> batch = reader.next()) batches.push_back(std::move(*batch));
  return {.schema = reader.schema(), .batches = std::move(batches), .stats = reader.stats()};
}

}  // namespace wiremill
