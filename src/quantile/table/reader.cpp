#include "core/report_json.hpp"
#include "input/capture_input.hpp"
#include "quantile/table/engine.hpp"

namespace wiremill {

QuantileReader::QuantileReader(const Context& context, const std::vector<CaptureInput>& inputs,
                               const QuantileOptions& options, const InputOptions& input_options,
                               const std::stop_token& cancel) {
  if (const std::vector<std::string> saved = quantile::sketch_files(inputs); !saved.empty()) {
    if (const char* option = input::option_for_captures(input_options))
      throw UsageError(saved[0] + ": these are saved sketches, and the option " + option +
                       " needs a capture");
    engine_ = std::make_unique<quantile::Engine>(context, options, saved);
    return;
  }
  InputOptions with_names = input_options;
  if (!with_names.is_known) with_names.is_known = names_in(options);
  with_names.has_decimal_comma = options.decimal == ",";
  with_names.has_named_columns = !options.columns.empty();
  const auto open = [&](const std::stop_token& stop) {
    return open_input(context, inputs, with_names, stop);
  };
  engine_ = std::make_unique<quantile::Engine>(context, options, cancel, open, input_options.flows);
}

QuantileReader::QuantileReader(const Context& context, std::unique_ptr<TableSource> source,
                               const QuantileOptions& options, const std::stop_token& cancel)
    : engine_(std::make_unique<quantile::Engine>(
          context, options, cancel, [&](const std::stop_token&) { return as_input(std::move(source)); },
          FlowOptions())) {}

QuantileReader::~QuantileReader() = default;

const Schema& QuantileReader::schema() const { return engine_->schema(); }

std::optional<Table> QuantileReader::next() { return engine_->next(); }

std::uint64_t QuantileReader::row_number(std::size_t row) const {
  return engine_->rows_before_latest() + row + 1;
}

bool QuantileReader::is_stream() const {
  return engine_->input() != nullptr && engine_->input()->origin() != Input::Origin::stored;
}

const QuantileStats& QuantileReader::stats() const { return engine_->stats(); }

Progress QuantileReader::progress() const {
  return engine_->input() != nullptr ? engine_->input()->progress() : Progress{};
}

void QuantileReader::stop() {
  if (engine_->input() != nullptr) engine_->input()->stop();
}

std::string to_json(const QuantileStats& stats, double seconds) {
  Json json = json_of_run(stats, seconds);
  json.update({{"method", stats.is_exact ? "exact" : "sketch"},
               {"rows_read", stats.rows_read},
               {"rows_late", stats.rows_late},
               {"rows_without_time", stats.rows_without_time},
               {"groups", stats.groups},
               {"bytes_spilled", stats.bytes_spilled},
               {"columns", Json::object()},
               {"damage", json_of(stats.input.damage)}});
  for (const auto& [name, counts] : stats.columns) {
    json["columns"][name] = {{"count", counts.finite},
                             {"nulls", counts.nulls},
                             {"nans", counts.nans},
                             {"infinities", counts.infinities}};
  }
  return text_of(json);
}

}  // namespace wiremill
