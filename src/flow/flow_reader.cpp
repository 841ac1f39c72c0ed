#include <fmt/format.h>

#include <utility>

#include "core/text.hpp"
#include "flow/engine.hpp"
#include "wiremill/error.hpp"
#include "wiremill/flow.hpp"

namespace wiremill {

KeyFields parse_key_fields(const std::vector<std::string>& names) {
  KeyFields fields;
  for (const std::string& name : names) {
    const std::string lower = lower_case(name);
    if (lower == "vlan") {
      fields.vlan = true;
    } else if (lower == "tunnel") {
      fields.tunnel = true;
    } else if (lower == "interface") {
      fields.interface = true;
    } else {
      throw UsageError(fmt::format("unknown key field '{}': use vlan, tunnel or interface", name));
    }
  }
  return fields;
}

FlowReader::FlowReader(const Context& context, const std::vector<CaptureInput>& inputs,
                       const FlowOptions& options)
    : engine_(std::make_unique<flow::Engine>(context, inputs, options)) {}

FlowReader::~FlowReader() = default;

const Schema& FlowReader::schema() const { return engine_->schema(); }

std::optional<Table> FlowReader::next() { return engine_->next(); }

const FlowStats& FlowReader::stats() const { return engine_->stats(); }

Progress FlowReader::progress() const { return engine_->progress(); }

void FlowReader::cancel() { engine_->cancel(); }

Flows flows(const Context& context, const std::vector<CaptureInput>& inputs, const FlowOptions& options) {
  FlowReader reader(context, inputs, options);
  std::vector<Table> batches;
  while (std::optional<Table> batch = reader.next()) batches.push_back(std::move(*batch));
  return {.schema = reader.schema(), .batches = std::move(batches), .stats = reader.stats()};
}

}  // namespace wiremill
