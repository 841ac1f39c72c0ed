#include "quantile/table/windows.hpp"

#include <fmt/format.h>

#include <cmath>

#include "quantile/table/slice.hpp"

namespace wiremill::quantile {
namespace {

/// Leaves room for the panes that a window reaches beyond a row.
constexpr Nanoseconds farthest_time = end_of_time - 4 * max_steps_in_window;

Nanoseconds saturated(__int128_t time) {
  return static_cast<Nanoseconds>(std::clamp<__int128_t>(time, -farthest_time, farthest_time));
}

template <class Stored>
i64 time_of_number(Stored number) {
  const long double size = std::abs(static_cast<long double>(number));
  i64 unit = one_second;
  while (unit > 1 && size * unit >= 1e19L) unit /= 1000;
  if (!(size * unit < farthest_time)) return no_pane;
  // A double holds today's time to a quarter of a microsecond, and 0.1 s must not fall into the window
  // before.
  const i64 grain = std::is_floating_point_v<Stored> && size * unit > 1e15L ? 1000 : 1;
  return std::llrint(static_cast<long double>(number) * unit / grain) * grain;
}

}  // namespace

Nanoseconds span_of(const char* option, double seconds, bool may_be_zero) {
  constexpr double most_seconds = 1e9;
  const bool is_in_range = seconds >= (may_be_zero ? 0 : 1e-9) && seconds <= most_seconds;
  if (!is_in_range)
    throw UsageError(fmt::format("{} must be from {} to 1e9 seconds, not {}", option,
                                 may_be_zero ? "0" : "1e-9", seconds));
  return std::llround(seconds * one_second);
}

Windows::Windows(const QuantileOptions& options) {
  const Nanoseconds length = span_of("window", options.window.value_or(0), false);
  step = options.step ? span_of("step", *options.step, false) : length;
  panes = length / step;
  if (length % step != 0 || panes > max_steps_in_window)
    throw UsageError(
        fmt::format("a window must be a whole number of steps, and at most {}", max_steps_in_window));
  if (options.lateness) lateness = span_of("lateness", *options.lateness, true);
}

Nanoseconds Windows::start_of(i64 last_pane) const {
  return saturated((__int128_t{last_pane} + 1 - panes) * step);
}

i64 Windows::first_open_pane(Nanoseconds latest) const {
  return lateness && latest != no_pane ? pane_at(saturated(__int128_t{latest} - *lateness)) : no_pane;
}

u64 Windows::place(std::span<i64> times, Nanoseconds latest) const {
  u64 late = 0;
  // Neighbours mostly share a pane, which spares them the division.
  i64 pane = 0;
  __int128_t start = 0;
  for (i64& time : times) {
    if (time == no_pane) continue;
    if (time < start || time >= start + step) {
      pane = pane_at(saturated(time));
      start = __int128_t{pane} * step;
    }
    latest = larger(latest, time);
    const bool is_late = lateness && start + step + *lateness <= latest;
    late += is_late ? 1 : 0;
    time = is_late ? no_pane : pane;
  }
  return late;
}

std::vector<i64> times_of(const Values& values) {
  std::vector<i64> times(values.count);
  visit_number(piece_of(values).values.type, [&]<class Stored>(Stored) {
    const bool is_nanoseconds = is_time(values.type);
    for (std::size_t row = 0; row < values.count; ++row) {
      const Stored stored = values.column.at<Stored>(row);
      // NOLINTNEXTLINE(bugprone-signed-char-misuse)
      const i64 time = is_nanoseconds ? static_cast<i64>(stored) : time_of_number(stored);
      times[row] = values.column.has_value(row) ? time : no_pane;
    }
  });
  return times;
}

}  // namespace wiremill::quantile
