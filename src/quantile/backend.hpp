// The passes over a series that differ between the devices.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "core/resources.hpp"
#include "quantile/grid.hpp"
#include "quantile/series.hpp"

namespace wiremill::quantile {

struct Census {
  std::vector<u64> bins = std::vector<u64>(all_bins);
  /// Keys of finite values.
  u64 least = ~u64{0};
  u64 greatest = 0;
};

struct Extraction {
  Grid grid;
  std::vector<Target> targets;
  /// In the order of the targets.
  std::vector<Wanted> wanted;
  /// The most values that may be taken out.
  u64 room = 0;

  /// For each bin, its place in `targets` or no_target.
  [[nodiscard]] std::vector<u16> targets_by_bin() const {
    std::vector<u16> places(all_bins, no_target);
    for (u16 place = 0; const Target& target : targets) places[target.bin] = place++;
    return places;
  }
};

class Backend {
 public:
  virtual ~Backend() = default;

  /// The other calls work on this series, which must stay until the next one is given.
  virtual void take(const Series& series) = 0;

  /// For a series of a real type and a scale of at least 0. Nulls are left to the caller.
  virtual Histogram count_buckets(int scale) = 0;

  /// The keys at or near these rising places. Those of NaN and infinities are among them.
  virtual std::vector<u64> sample(std::span<const u64> places) = 0;

  virtual Census count_bins(const Grid& grid) = 0;

  /// The most values that an extraction should take out.
  [[nodiscard]] virtual u64 room() const = 0;

  /// The wanted keys, or nothing if the room did not suffice.
  virtual std::optional<std::vector<u64>> extract(const Extraction& extraction) = 0;
};

struct BackendOptions {
  Resources& resources;
  std::stop_token stop;
  /// Host memory for the values that a selection takes out.
  std::size_t memory_bytes;
  /// For a caller that is one of the pool's threads itself.
  bool is_one_thread = false;
};

std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options);
/// Only in a build with CUDA.
std::unique_ptr<Backend> make_cuda_backend(const BackendOptions& options);
std::unique_ptr<Backend> make_backend(Device device, const BackendOptions& options);

/// Backend::sample, for a series on the host.
std::vector<u64> sample_on_host(const Series& series, std::span<const u64> places);

/// The series' histogram at any scale, with its nulls.
Histogram count_series(Backend& backend, const Series& series, int scale);

}  // namespace wiremill::quantile
