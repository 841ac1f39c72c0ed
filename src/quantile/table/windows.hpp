// Time cut into panes of one step each. A window is some consecutive panes, and is known by its last.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "quantile/series.hpp"
#include "wiremill/quantile_table.hpp"

namespace wiremill::quantile {

struct Windows {
  /// For options that have a window. Throws UsageError.
  explicit Windows(const QuantileOptions& options);

  [[nodiscard]] i64 pane_at(Nanoseconds time) const { return time / step - (time % step < 0 ? 1 : 0); }
  [[nodiscard]] Nanoseconds start_of(i64 last_pane) const;
  [[nodiscard]] Nanoseconds end_of(i64 last_pane) const { return start_of(last_pane + panes); }

  /// The first pane that is still open once the input has reached a time.
  [[nodiscard]] i64 first_open_pane(Nanoseconds latest) const;

  /// Turns times into panes, or into no_pane for rows that come late. `latest` is the latest time before
  /// them. Returns how many came late.
  [[nodiscard]] u64 place(std::span<i64> times, Nanoseconds latest) const;

  Nanoseconds step;
  i64 panes;
  /// Without it, no pane closes before the input ends.
  std::optional<Nanoseconds> lateness;
};

/// Throws UsageError unless the option is from a nanosecond, or from 0, to some decades.
Nanoseconds span_of(const char* option, double seconds, bool may_be_zero);

/// Numbers are seconds since 1970, or the smaller unit that puts them before 2262. A null, a NaN and a number
/// beyond all times become no_pane.
std::vector<i64> times_of(const Values& values);

}  // namespace wiremill::quantile
