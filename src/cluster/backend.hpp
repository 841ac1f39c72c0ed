// The passes over the rows that differ between the devices.
#pragma once

#include <memory>
#include <stop_token>

#include "cluster/frame.hpp"
#include "core/resources.hpp"

namespace wiremill::cluster {

struct Job {
  Resources& resources;
  const Dataset& data;
  std::stop_token stop;
};

class Backend {
 public:
  virtual ~Backend() = default;

  /// For each block, each column's.
  virtual std::vector<Moments> survey() = 0;

  /// Forgets all labels and sums. The frame must stay.
  virtual void restart(const Frame& frame, const Centres& first) = 0;

  /// Gives each row the label of its nearest centre, and returns how many labels that changed. With `sums`,
  /// which start as zeros and must be given to all steps or none, it moves those rows from one cluster's to
  /// the other's.
  virtual u64 step(const Centres& centres, Sums* sums) = 0;

  /// The labels, and the distances to the centres of the latest step.
  virtual void measure(std::span<i32> labels, std::span<double> squared_distances) = 0;

  virtual Centres rows_at(std::span<const u64> rows) = 0;
};

std::unique_ptr<Backend> make_cpu_backend(const Job& job);
/// Only in a build with CUDA.
std::unique_ptr<Backend> make_cuda_backend(const Job& job);

/// These are Backend's, for rows on the host.
std::vector<Moments> survey_on_host(const Job& job);
Centres rows_on_host(const Dataset& data, std::span<const u64> rows);

/// Each column's, from each block's.
std::vector<Moments> combined(std::span<const Moments> of_blocks, std::size_t columns);

}  // namespace wiremill::cluster
