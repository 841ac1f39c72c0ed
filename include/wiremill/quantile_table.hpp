// Quantiles of the columns of tables and captures, by group and by window.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "wiremill/input.hpp"
#include "wiremill/quantile.hpp"

namespace wiremill {

inline constexpr std::size_t max_quantiles = 100'000;
inline constexpr std::int64_t max_steps_in_window = 100'000;

struct QuantileOptions {
  /// If empty, all that hold numbers, except those of `by` and `time`.
  std::vector<std::string> columns;
  std::vector<Quantile> quantiles{0.0, 0.5, 0.9, 0.99, 0.999, 1.0};
  /// Columns whose values tell groups apart.
  std::vector<std::string> by;
  /// Whether to estimate with a sketch. By default only for a pipe, an interface, windows or saved sketches.
  std::optional<bool> sketch;
  /// The sketch's bound; by default usual_relative_error. Giving one asks for the sketch.
  std::optional<double> relative_error;
  Interpolation interpolation = Interpolation::none;

  /// Seconds. Windows start at the multiples of `step` since 1970, which is `window` unless they are to
  /// slide.
  std::optional<double> window;
  std::optional<double> step;
  /// The column that places a row in time. By default the one named end_time, time, timestamp or ts.
  std::string time;
  /// A window closes when the input's time is this many seconds past its end. By default, those of files
  /// close when the input ends.
  std::optional<double> lateness;

  /// For text: "." or ",", and the zone of times that name none. By default as the cells show.
  std::string decimal;
  std::string timezone;
  /// What exact quantiles may keep in memory. The rest goes to a temporary file.
  std::size_t memory_bytes = std::size_t{1} << 30;
  /// If not empty, the sketches are saved here as OTLP JSON.
  std::filesystem::path save_sketch;
};

/// Says whether the options name a column. Empty if they name none.
KnownName names_in(const QuantileOptions& options);

struct QuantileStats {
  Device device = Device::cpu;
  /// Why the device is not the one that was asked for, if it is not.
  std::string device_note;
  unsigned threads = 0;
  CaptureReport input;
  bool is_exact = true;
  std::uint64_t rows_read = 0;
  /// Left out: rows whose window had closed, and rows whose time is null.
  std::uint64_t rows_late = 0;
  std::uint64_t rows_without_time = 0;
  /// Each counts once in each window.
  std::uint64_t groups = 0;
  std::uint64_t bytes_spilled = 0;
  /// Over all groups.
  std::vector<std::pair<std::string, ValueCounts>> columns;
};

std::string to_json(const QuantileStats& stats, double seconds);

namespace quantile {
class Engine;
}

/// One row for each window, group, column and quantile, in that order.
class QuantileReader final : public TableSource {
 public:
  /// Takes what open_input does, or files of saved sketches, whose names end in .json. Throws as open_input
  /// does, or DeviceError.
  QuantileReader(const Context& context, const std::vector<CaptureInput>& inputs,
                 const QuantileOptions& options = {}, const InputOptions& input_options = {},
                 const std::stop_token& cancel = {});
  QuantileReader(const Context& context, std::unique_ptr<TableSource> source,
                 const QuantileOptions& options = {}, const std::stop_token& cancel = {});
  ~QuantileReader() override;

  /// Exact answers decide the type of `value`, so for them this reads the input. It throws as next() does.
  [[nodiscard]] const Schema& schema() const override;
  /// Throws FormatError for a cell that is no number.
  std::optional<Table> next() override;
  [[nodiscard]] std::uint64_t row_number(std::size_t row) const override;

  /// Whether the input may never end.
  [[nodiscard]] bool is_stream() const;

  /// Complete once next() has returned nothing. Not to be called while next() runs.
  [[nodiscard]] const QuantileStats& stats() const;

  /// These are safe on any thread. See Input.
  [[nodiscard]] Progress progress() const;
  void stop();

 private:
  std::unique_ptr<quantile::Engine> engine_;
};

}  // namespace wiremill
