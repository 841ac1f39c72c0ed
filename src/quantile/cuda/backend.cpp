#include "quantile/backend.hpp"

#include <algorithm>

#include "core/cuda/primitives.hpp"
#include "quantile/cuda/feed.hpp"
#include "quantile/cuda/kernels.hpp"
#include "quantile/histogram.hpp"

namespace wiremill::quantile {
namespace {

using namespace gpu;
using cuda::DeviceArray;

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(BackendOptions options)
      : options_(std::move(options)),
        memory_(options_.resources.options.gpu_memory_limit),
        primitives_(memory_, stream_),
        feed_(options_, memory_, memory_.budget() / 2, stream_) {}

  void take(const Series& series) override {
    series_ = &series;
    feed_.take(series);
  }

  Histogram count_buckets(int scale) override {
    return visit_real(series_->type, [&]<class Real>(Real) { return count_buckets_as<Real>(scale); });
  }

  std::vector<u64> sample(std::span<const u64> places) override {
    if (series_->device == Device::cpu) return sample_on_host(*series_, places);
    u64* const keys = words_.assign(places, stream_);
    for (std::size_t index = 0; index < series_->pieces.size(); ++index) {
      const auto first = std::ranges::lower_bound(places, series_->starts[index]);
      const auto end = std::ranges::lower_bound(places, series_->starts[index + 1]);
      read_keys(stream_, series_->pieces[index].values, series_->starts[index],
                keys + (first - places.begin()), end - first);
    }
    return cuda::receive(stream_, keys, places.size());
  }

  Census count_bins(const Grid& grid) override {
    u64* const bins = words_.zeroed(all_bins, stream_);
    Totals* const totals = totals_.zeroed(1, stream_);
    feed_.pass(true, [&](const Values& values) { gpu::count_bins(stream_, values, grid, bins, totals); });
    const Totals found = wait_for_totals();
    return {.bins = cuda::receive(stream_, bins, all_bins),
            .least = ~found.not_least,
            .greatest = found.greatest};
  }

  /// The keys, their sorted copy and the sort's own room take three eighths of the memory.
  [[nodiscard]] u64 room() const override {
    return smaller<u64>(memory_.budget() / 8 / width_of(series_->type), 1U << 30);
  }

  std::optional<std::vector<u64>> extract(const Extraction& extraction) override {
    return series_->type == Type::float32 ? extract_as<u32>(extraction) : extract_as<u64>(extraction);
  }

 private:
  template <class Real>
  Histogram count_buckets_as(int scale) {
    const BucketTable<Real> table = bucket_table<Real>(scale);
    const u8* const corrections = tables_.assign(
        {reinterpret_cast<const u8*>(table.corrections), table.cells() * sizeof(Key<Real>)}, stream_);
    u64* const cells = words_.zeroed(bucket_cells(scale), stream_);
    Totals* const totals = totals_.zeroed(1, stream_);
    Bucket* const list = buckets_.ensure(smaller<u64>(bucket_cells(scale), series_->size()));
    feed_.pass(false, [&](const Values& values) {
      gpu::count_buckets(stream_, values, corrections, scale, cells, totals);
    });
    list_buckets(stream_, cells, scale, list, totals);

    const Totals found = wait_for_totals();
    Histogram histogram{.scale = scale,
                        .counts = {.finite = series_->size() - found.nans - found.infinities,
                                   .nans = found.nans,
                                   .infinities = found.infinities},
                        .buckets = cuda::receive(stream_, list, found.listed)};
    if (found.zeros != 0) histogram.buckets.push_back({.sign = 0, .index = 0, .count = found.zeros});
    tidy(histogram.buckets);
    if (histogram.counts.finite != 0) {
      histogram.min = value_of<Real>(~found.not_least);
      histogram.max = value_of<Real>(found.greatest);
    }
    return histogram;
  }

  template <class K>
  std::optional<std::vector<u64>> extract_as(const Extraction& extraction) {
    const std::size_t room = round_up(extraction.room, 64);
    auto* const taken = reinterpret_cast<K*>(taken_.ensure(2 * room * sizeof(K)));
    const Sieve sieve{.grid = extraction.grid,
                      .targets_by_bin = targets_by_bin_.assign(extraction.targets_by_bin(), stream_),
                      .targets = targets_.assign(extraction.targets, stream_),
                      .room = room,
                      .taken = taken};
    const Wanted* const wanted = wanted_.assign(extraction.wanted, stream_);
    u64* const keys = words_.ensure(extraction.wanted.size());
    Totals* const totals = totals_.zeroed(1, stream_);
    feed_.pass(true, [&](const Values& values) { take_out(stream_, values, sieve, totals); });
    const u64 size = wait_for_totals().listed;
    if (size > room) return std::nullopt;
    primitives_.sort_keys(taken, taken + room, size, 8 * sizeof(K));
    find_wanted(stream_, taken + room, size, sieve.targets, wanted, extraction.wanted.size(), keys);
    return cuda::receive(stream_, keys, extraction.wanted.size());
  }

  Totals wait_for_totals() { return cuda::receive(stream_, totals_.get(), 1)[0]; }

  BackendOptions options_;
  const Series* series_ = nullptr;
  cuda::DeviceMemory memory_;
  DeviceArray<Totals> totals_{memory_};
  DeviceArray<u64> words_{memory_};
  DeviceArray<u8> tables_{memory_};
  DeviceArray<Bucket> buckets_{memory_};
  DeviceArray<u16> targets_by_bin_{memory_};
  DeviceArray<Target> targets_{memory_};
  DeviceArray<Wanted> wanted_{memory_};
  DeviceArray<u8> taken_{memory_};
  cuda::Stream stream_;
  cuda::Primitives primitives_;
  Feed feed_;
};

}  // namespace

std::unique_ptr<Backend> make_cuda_backend(const BackendOptions& options) {
  return std::make_unique<CudaBackend>(options);
}

}  // namespace wiremill::quantile
