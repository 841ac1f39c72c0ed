#include "quantile/backend.hpp"

#include <algorithm>

#include "quantile/histogram.hpp"

namespace wiremill::quantile {

std::unique_ptr<Backend> make_backend([[maybe_unused]] Device device, const BackendOptions& options) {
#ifdef WIREMILL_WITH_CUDA
  if (device == Device::gpu) return make_cuda_backend(options);
#endif
  return make_cpu_backend(options);
}

std::vector<u64> sample_on_host(const Series& series, std::span<const u64> places) {
  std::vector<u64> keys;
  visit_working(series.type, [&]<class T>(T room) {
    for (const u64 place : places) {
      const std::size_t index = std::ranges::upper_bound(series.starts, place) - series.starts.begin() - 1;
      const Piece& piece = series.pieces[index];
      const u64 present = series.starts[index + 1] - series.starts[index];
      const u64 row = (place - series.starts[index]) * piece.values.count / present;
      for (const T value : piece.slice(row, 1).load(&room)) keys.push_back(key_of(value));
    }
  });
  return keys;
}

Histogram count_series(Backend& backend, const Series& series, int scale) {
  Histogram histogram{.scale = scale};
  if (series.size() != 0) {
    backend.take(series);
    histogram = backend.count_buckets(larger(scale, 0));
    coarsen(histogram, scale);
  }
  histogram.counts.nulls = series.nulls;
  return histogram;
}

}  // namespace wiremill::quantile
