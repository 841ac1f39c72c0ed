// What the options leave to the input.
#pragma once

#include <optional>

#include "core/portable.hpp"
#include "wiremill/quantile_table.hpp"

namespace wiremill::quantile {

/// Throws UsageError if options contradict each other.
void check_options(const QuantileOptions& options);

/// Throws UsageError if that is so and the options need exact values.
bool uses_sketch(const QuantileOptions& options, bool is_stream);

/// Throws UsageError if a name is no column of these flows, and another option would make it one.
void check_flow_columns(const Schema& schema, const QuantileOptions& options, FlowOptions flows);

/// How long after its time a row may come, if the options do not say. Nothing if there is no limit.
std::optional<Nanoseconds> usual_lateness(const Input& input, const FlowOptions& flows,
                                          const std::string& time_column);

}  // namespace wiremill::quantile
