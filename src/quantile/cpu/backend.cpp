#include "quantile/backend.hpp"

#include <atomic>

#include "core/vectors.hpp"
#include "quantile/cpu/bucket_counter.hpp"
#include "quantile/selection.hpp"

namespace wiremill::quantile {
namespace {

using namespace cpu;

/// Calls use(index, value, bin) in a loop that becomes vector instructions, and returns the `use` that it
/// copied.
template <class T, class Use>
Use for_each_bin(const Grid& given, std::span<const T> block, const Use& given_use) {
  return with_widest_vectors([&] {
    const Grid grid = given;
    Use use = given_use;
    const T* const values = block.data();
    const std::size_t count = block.size();
    WIREMILL_INDEPENDENT
    for (std::size_t at = 0; at < count; ++at) use(at, values[at], grid.bin_of(values[at]));
    return use;
  });
}

template <class T>
struct NoteBin {
  void operator()(std::size_t at, T value, u32 bin) {
    bins[at] = bin;
    extremes.add(value);
  }

  u32* bins;
  Extremes<T> extremes;
};

template <class T>
struct BinCounter {
  BinCounter() { counters.resize(all_bins); }

  void add(const Grid& grid, std::span<const T> values) {
    for_each_block(values, [&](std::span<const T> block) {
      alignas(64) BlockBins bins;
      extremes.add(for_each_bin(grid, block, NoteBin<T>{.bins = bins.data()}).extremes);
      counters.count(block, bins);
    });
    undrained += values.size();
    if (undrained >= Counters::capacity) drain();
  }

  void drain() {
    for (u32 bin = 0; bin < all_bins; ++bin) totals[bin] += counters.drain(bin);
    undrained = 0;
  }

  Counters counters;
  u64 undrained = 0;
  std::vector<u64> totals = std::vector<u64>(all_bins);
  Extremes<T> extremes;
};

/// One thread's share of each target's values.
template <class T>
struct Extractor {
  Extractor(const Extraction& extraction, std::span<const u16> targets_by_bin)
      : extraction(extraction),
        targets_by_bin(targets_by_bin),
        taken(extraction.targets.size()),
        dominant(std::ranges::max(extraction.targets, {}, &Target::count).commonest) {
    for (const Target& target : extraction.targets) is_wanted[target.bin] = 1;
  }

  /// Returns how many it took.
  u64 add(std::span<const T> values) {
    u64 count = 0;
    for_each_block(values, [&](std::span<const T> block) {
      alignas(64) BlockBins bins;
      for_each_bin(extraction.grid, block,
                   [out = bins.data(), skipped = dominant](std::size_t at, T value, u32 bin) {
                     out[at] = key_of(value) == skipped ? bin_of_nans : bin;
                   });
      // Neither test can be predicted, so each sifts without a branch.
      std::fill(bins.begin() + block.size(), bins.end(), bin_of_nans);
      for (std::size_t first = 0; first < block.size(); first += 64) {
        prefetch_after(&block[first], 64);
        u64 hits = 0;
#pragma GCC unroll 64
        for (std::size_t at = 0; at < 64; ++at) hits = 2 * hits + is_wanted[bins[first + 63 - at]];
        u64 kept = 0;
        for (; hits != 0; hits &= hits - 1) {
          const std::size_t at = first + std::countr_zero(hits);
          kept |= u64{key_of(block[at]) != extraction.targets[targets_by_bin[bins[at]]].commonest} << at % 64;
        }
        for (; kept != 0; kept &= kept - 1, ++count) {
          const std::size_t at = first + std::countr_zero(kept);
          taken[targets_by_bin[bins[at]]].push_back(block[at]);
        }
      }
    });
    return count;
  }

  const Extraction& extraction;
  std::span<const u16> targets_by_bin;
  std::array<u8, all_bins> is_wanted{};
  std::vector<std::vector<T>> taken;
  /// The commonest key of the fullest bin, which is dropped before it costs anything.
  Key<T> dominant;
};

/// What was taken out of one target, and the places in it that the wanted keys may be at.
struct Remainder {
  std::vector<Piece> pieces;
  u64 size = 0;
  std::vector<u64> places;
  std::vector<u64> keys;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(BackendOptions options) : options_(std::move(options)) {}

  void take(const Series& series) override { series_ = &series; }

  Histogram count_buckets(int scale) override {
    return visit_real(series_->type, [&]<class Real>(Real) {
      Histogram histogram{.scale = scale};
      const auto counters = pass<Real>([&] { return BucketCounter<Real>(scale); },
                                       [](auto& counter, auto values) { counter.add(values); });
      for (const auto& counter : counters) counter->move_to(histogram);
      return histogram;
    });
  }

  std::vector<u64> sample(std::span<const u64> places) override { return sample_on_host(*series_, places); }

  Census count_bins(const Grid& grid) override {
    return visit_working(series_->type, [&]<class T>(T) {
      Census census;
      for (const auto& counter : pass<T>([] { return BinCounter<T>(); },
                                         [&](auto& counter, auto values) { counter.add(grid, values); })) {
        counter->drain();
        for (u32 bin = 0; bin < all_bins; ++bin) census.bins[bin] += counter->totals[bin];
        census.least = smaller<u64>(census.least, counter->extremes.least);
        census.greatest = larger<u64>(census.greatest, counter->extremes.greatest);
      }
      return census;
    });
  }

  /// Half, because vectors grow by doubling.
  [[nodiscard]] u64 room() const override { return options_.memory_bytes / 2 / width_of(series_->type); }

  std::optional<std::vector<u64>> extract(const Extraction& extraction) override {
    return visit_working(series_->type, [&]<class T>(T) { return extract_as<T>(extraction); });
  }

 private:
  void for_each(std::size_t count, const ThreadPool::Body& body) const {
    if (options_.is_one_thread || options_.resources.pool.threads() == 1) {
      for (std::size_t index = 0; index < count; ++index) body(index, 0);
    } else {
      options_.resources.pool.for_each(count, body);
    }
  }

  /// Shows every step to the state of one of the threads, and returns the states that were needed.
  template <class T, class Make, class Use>
  [[nodiscard]] std::vector<std::unique_ptr<std::invoke_result_t<Make>>> pass(const Make& make,
                                                                              const Use& use) const {
    using State = std::invoke_result_t<Make>;
    ThreadPool& pool = options_.resources.pool;
    // Neighbours go to one thread, whose prefetching then is not wasted.
    const std::span<const Piece> pieces = series_->pieces;
    const std::size_t run = std::clamp<std::size_t>(pieces.size() / pool.threads() / 4, 4, 32);
    std::vector<std::unique_ptr<State>> states(pool.worker_slots());
    for_each(divide_up(pieces.size(), run), [&](std::size_t index, unsigned worker) {
      if (options_.stop.stop_requested()) throw Cancelled();
      thread_local const auto room = std::make_unique_for_overwrite<std::array<T, step_values>>();
      if (!states[worker]) states[worker] = std::make_unique<State>(make());
      for (const Piece& piece : pieces.subspan(index * run, smaller(run, pieces.size() - index * run)))
        use(*states[worker], piece.load(room->data()));
    });
    std::erase(states, nullptr);
    return states;
  }

  template <class T>
  std::optional<std::vector<u64>> extract_as(const Extraction& extraction) {
    const std::vector<u16> targets_by_bin = extraction.targets_by_bin();
    std::atomic<u64> total = 0;
    const auto extractors = pass<T>([&] { return Extractor<T>(extraction, targets_by_bin); },
                                    [&](auto& extractor, auto values) {
                                      if (total <= room()) total += extractor.add(values);
                                    });
    if (total > room()) return std::nullopt;

    std::vector<Remainder> remainders(extraction.targets.size());
    for (const auto& extractor : extractors) {
      for (std::size_t index = 0; const std::vector<T>& taken : extractor->taken) {
        remainders[index].size += taken.size();
        remainders[index++].pieces.push_back(
            {.values = {.column = {.values = taken.data()}, .type = series_->type, .count = taken.size()}});
      }
    }
    for (const auto& [index, place] : extraction.wanted) {
      Remainder& remainder = remainders[index];
      const u64 left = extraction.targets[index].count - remainder.size;
      if (place < remainder.size) remainder.places.push_back(place);
      if (place >= left) remainder.places.push_back(place - left);
    }
    select_in<T>(remainders);

    std::vector<u64> keys;
    for (const auto& [index, place] : extraction.wanted) {
      const Remainder& remainder = remainders[index];
      keys.push_back(extraction.targets[index].key_at(place, remainder.size, [&](u64 at) {
        return remainder.keys[std::ranges::lower_bound(remainder.places, at) - remainder.places.begin()];
      }));
    }
    return keys;
  }

  template <class T>
  void select_in(std::vector<Remainder>& remainders) const {
    for_each(remainders.size(), [&](std::size_t index, unsigned) {
      Remainder& remainder = remainders[index];
      sort_unique(remainder.places);
      if (remainder.size > most_selected_in_place) return;
      std::vector<T> values(remainder.size);
      for (T* out = values.data(); const Piece& piece : remainder.pieces) out = piece.copy_to(out);
      select_in_place<T>(values, remainder.places);
      for (const u64 place : remainder.places) remainder.keys.push_back(key_of(values[place]));
    });
    for (Remainder& remainder : remainders) {
      if (remainder.keys.size() == remainder.places.size()) continue;
      const Series series(remainder.pieces, series_->type);
      CpuBackend inner(options_);
      remainder.keys = Selection(inner, series).keys_at(remainder.places);
    }
  }

  BackendOptions options_;
  const Series* series_ = nullptr;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options) {
  return std::make_unique<CpuBackend>(options);
}

}  // namespace wiremill::quantile
