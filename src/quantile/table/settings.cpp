#include "quantile/table/settings.hpp"

#include <fmt/format.h>

#include "core/column_names.hpp"
#include "flow/engine.hpp"
#include "flow/settings.hpp"
#include "quantile/table/windows.hpp"
#include "wiremill/error.hpp"

namespace wiremill::quantile {
namespace {

/// The option that cannot do without a sketch, or null.
const char* need_for_sketch(const QuantileOptions& options) {
  if (options.window) return "windows";
  if (options.relative_error) return "a relative error";
  return options.save_sketch.empty() ? nullptr : "saving a sketch";
}

}  // namespace

void check_options(const QuantileOptions& options) {
  if (options.quantiles.empty() || options.quantiles.size() > max_quantiles)
    throw UsageError(
        fmt::format("ask for 1 to {} quantiles, not {}", max_quantiles, options.quantiles.size()));
  if (!options.window && (options.step || options.lateness || !options.time.empty()))
    throw UsageError("step, lateness and time need a window");
  if (options.step && options.step != options.window && !options.save_sketch.empty())
    throw UsageError("sliding windows cannot be saved, because merging them would count values twice");
  if (options.sketch == false && need_for_sketch(options) != nullptr)
    throw UsageError(fmt::format("exact quantiles do not go with {}", need_for_sketch(options)));
}

bool uses_sketch(const QuantileOptions& options, bool is_stream) {
  const bool sketch = options.sketch.value_or(is_stream || need_for_sketch(options) != nullptr);
  if (sketch && options.interpolation != Interpolation::none)
    throw UsageError(
        "interpolation needs exact quantiles, which a pipe gets only on request and windows never");
  return sketch;
}

void check_flow_columns(const Schema& schema, const QuantileOptions& options, FlowOptions flows) {
  const KnownName is_named = names_in(options);
  const auto refuse_if_named = [&](const std::string& column, const char* option) {
    if (is_named && is_named(column) && places_named(schema, column).empty())
      throw UsageError(fmt::format("a capture has the column '{}' only with the option {}", column, option));
  };
  for (const char* column : {"time", "size", "gap"}) refuse_if_named(column, "packets");
  if (flows.layout != Layout::native) return;
  flows.names = true;
  const flow::FlowSchema with_names(flows, flow::Settings(flows, flow::Limits{}.max_row_packets));
  for (const Field& field : *with_names.schema()) refuse_if_named(field.name, "names");
}

std::optional<Nanoseconds> usual_lateness(const Input& input, const FlowOptions& flows,
                                          const std::string& time_column) {
  constexpr double delivery_seconds = 2;
  if (input.origin() == Input::Origin::pipe && input.kind() == Input::Kind::table) return 0;
  if (input.origin() != Input::Origin::interface) return std::nullopt;
  double seconds = delivery_seconds;
  if (input.kind() == Input::Kind::flows) {
    seconds += flows.idle_timeout;
    const double longest_flow = time_column == "end_time" ? 0 : flow::active_seconds(flows);
    if (time_column != "end_time" && longest_flow == 0) return std::nullopt;
    seconds += longest_flow;
  }
  return span_of("lateness", smaller(seconds, 1e9), true);
}

}  // namespace wiremill::quantile
