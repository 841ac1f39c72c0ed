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
    u64* const keys = send(words_, places);
    for (std::size_t index = 0; index < series_->pieces.size(); ++index) {
      const auto first = std::ranges::lower_bound(places, series_->starts[index]);
      const auto end = std::ranges::lower_bound(places, series_->starts[index + 1]);
      read_keys(stream_, series_->pieces[index].values, series_->starts[index],
                keys + (first - places.begin()), end - first);
    }
    return receive(keys, places.size());
  }

  Census count_bins(const Grid& grid) override {
    u64* const bins = zeroed(words_, all_bins);
    Totals* const totals = zeroed(totals_, 1);
    feed_.pass(true, [&](const Values& values) { gpu::count_bins(stream_, values, grid, bins, totals); });
    const Totals found = wait_for_totals();
    return {.bins = receive(bins, all_bins), .least = ~found.not_least, .greatest = found.greatest};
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
    const u8* const corrections =
        send(tables_, {reinterpret_cast<const u8*>(table.corrections), table.cells() * sizeof(Key<Real>)});
    u64* const cells = zeroed(words_, bucket_cells(scale));
    Totals* const totals = zeroed(totals_, 1);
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
                        .buckets = receive(list, found.listed)};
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
                      .targets_by_bin = send<u16>(targets_by_bin_, extraction.targets_by_bin()),
                      .targets = send<Target>(targets_, extraction.targets),
                      .room = room,
                      .taken = taken};
    const Wanted* const wanted = send<Wanted>(wanted_, extraction.wanted);
    u64* const keys = words_.ensure(extraction.wanted.size());
    Totals* const totals = zeroed(totals_, 1);
    feed_.pass(true, [&](const Values& values) { take_out(stream_, values, sieve, totals); });
    const u64 size = wait_for_totals().listed;
    if (size > room) return std::nullopt;
    primitives_.sort_keys(taken, taken + room, size, 8 * sizeof(K));
    find_wanted(stream_, taken + room, size, sieve.targets, wanted, extraction.wanted.size(), keys);
    return receive(keys, extraction.wanted.size());
  }

  template <class T>
  T* zeroed(DeviceArray<T>& array, std::size_t count) {
    stream_.fill_bytes(array.ensure(count), 0, count);
    return array.get();
  }

  /// The driver has copied ordinary memory when this returns.
  template <class T>
  T* send(DeviceArray<T>& array, std::span<const T> items) {
    stream_.copy(array.ensure(items.size()), items.data(), items.size());
    return array.get();
  }

  template <class T>
  std::vector<T> receive(const T* from, std::size_t count) {
    std::vector<T> items(count);
    stream_.copy(items.data(), from, count);
    cuda::check(cudaStreamSynchronize(stream_.get()),
                "finish its work");  // Too short a wait to sleep through.
    if (options_.stop.stop_requested()) throw Cancelled();
    return items;
  }

  Totals wait_for_totals() { return receive(totals_.get(), 1)[0]; }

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
