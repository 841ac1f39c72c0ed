#pragma once

#include <span>

#include "quantile/cpu/counters.hpp"
#include "quantile/histogram.hpp"

namespace wiremill::quantile::cpu {

/// Makes histograms on one thread.
template <class Real>
class BucketCounter {
 public:
  explicit BucketCounter(int scale) : table_(bucket_table<Real>(scale)), counted_{.scale = scale} {}

  void add(std::span<const Real> values);

  /// Adds what was counted to `into`, and starts afresh.
  void move_to(Histogram& into);

 private:
  using Bits = Key<Real>;

  /// What a block holds, besides its bins.
  struct Survey {
    Extremes<Real> extremes;
    /// Magnitudes of finite values other than zero. The least is less one.
    Bits least = ~Bits{0};
    Bits greatest = 0;
  };

  Survey find_bins(std::span<const Real> block, BlockBins& bins) const;
  bool widen_for(const Survey& survey);
  void add_one_by_one(std::span<const Real> values);
  void drain();

  BucketTable<Real> table_;
  /// Zeros, infinities and NaN, and then a positive and a negative bin for each slot from first_slot_ on.
  Counters counters_;
  Bits first_slot_ = 0;
  Bits slots_ = 0;
  u64 undrained_ = 0;
  Extremes<Real> extremes_;
  /// Its buckets are in no order.
  Histogram counted_;
};

}  // namespace wiremill::quantile::cpu
