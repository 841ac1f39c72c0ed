#pragma once

#include <memory>
#include <string>

#include "cluster/backend.hpp"

namespace wiremill::cluster {

/// Lloyd's iteration over one dataset, on either device.
class Fitter {
 public:
  /// `products` is about how many multiplications each value will take part in, which decides the device. The
  /// dataset has rows, and must stay. Throws UsageError or DeviceError.
  Fitter(const Context& context, const Dataset& data, double products, const std::stop_token& stop);

  KMeansResult fit(const KMeansOptions& options);
  Assignment assign(const Centres& centres);

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] Centres rows_at(std::span<const u64> rows) const { return backend_->rows_at(rows); }
  [[nodiscard]] double total_weight() const { return frame_.total_weight; }
  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] const std::string& device_note() const { return device_note_; }

 private:
  KMeansResult iterate(Centres centres, const KMeansOptions& options);
  Assignment measure();
  bool mend(Sums& sums, std::size_t clusters);
  double move_centres(const Sums& sums, Centres& centres) const;
  [[nodiscard]] bool is_empty(const Sums& sums, std::size_t cluster) const;

  Job job_;
  Device device_ = Device::gpu;
  std::string device_note_;
  std::unique_ptr<Backend> backend_;
  Frame frame_;
};

/// Throws UsageError.
void check_options(const KMeansOptions& options, std::size_t columns);

/// What a fit should pass as `products`.
double products_of(const KMeansOptions& options);

/// The sum of the values times their rows' weights, the same for any number of threads.
double weighted_sum(const Job& job, std::span<const double> values);

template <class T>
PerRow<T> per_row(Resources& resources, std::size_t rows) {
  const Block block = resources.memory->allocate(rows * sizeof(T));
  return {{reinterpret_cast<T*>(block.get()), rows}, block};
}

}  // namespace wiremill::cluster
