#include "quantile/cpu/bucket_counter.hpp"

#include "core/vectors.hpp"

namespace wiremill::quantile::cpu {
namespace {

constexpr u32 zero_bin = 0;
constexpr u32 infinity_bin = 1;
constexpr u32 nan_bin = infinity_bin + 1;
constexpr u32 special_bins = 3;

/// Sorting this many is quicker than visiting every counter afterwards.
constexpr std::size_t few_values = 128;

}  // namespace

template <class Real>
auto BucketCounter<Real>::find_bins(std::span<const Real> block, BlockBins& bins) const -> Survey {
  return with_widest_vectors([&] {
    // Copies, which the stores below cannot change.
    const BucketTable<Real> table = table_;
    const Bits first_slot = first_slot_;
    u32* const out = bins.data();
    Survey survey;
    const Real* const values = block.data();
    const std::size_t count = block.size();
    WIREMILL_INDEPENDENT
    for (std::size_t at = 0; at < count; ++at) {
      const Real value = values[at];
      const Bits magnitude = magnitude_of(value);
      const Bits counted = magnitude & ~ones_unless_finite(value);
      survey.extremes.add(value);
      survey.least = smaller<Bits>(survey.least, counted - 1);
      survey.greatest = larger(survey.greatest, counted);
      const Bits is_negative = std::bit_cast<Bits>(value) >> (8 * sizeof(Real) - 1);
      const Bits bin = special_bins + 2 * (table.slot_of(magnitude) - first_slot) + is_negative;
      const Bits special =
          smaller<Bits>(magnitude, infinity_bin) - spread_top_bit(infinity_bits<Real> - magnitude);
      const Bits is_special = spread_top_bit(counted - 1);
      out[at] = static_cast<u32>((special & is_special) | (bin & ~is_special));
    }
    return survey;
  });
}

/// Says whether the block's bins must be found again.
template <class Real>
bool BucketCounter<Real>::widen_for(const Survey& survey) {
  if (survey.greatest == 0) return false;
  Bits first = table_.slot_of(survey.least + 1);
  Bits end = table_.slot_of(survey.greatest) + 1;
  if (first >= first_slot_ && end <= first_slot_ + slots_) return false;
  drain();
  // Sorted data would otherwise widen the range at every block.
  const Bits margin = (Bits{1} << table_.scale) + slots_ / 4;
  const Bits old_end = first_slot_ + slots_;
  first = slots_ != 0 && first >= first_slot_ ? first_slot_ : first - smaller(first, margin);
  end = slots_ != 0 && end <= old_end ? old_end : end + margin;
  first_slot_ = first;
  slots_ = end - first;
  counters_.resize(special_bins + 2 * slots_);
  return true;
}

template <class Real>
void BucketCounter<Real>::add(std::span<const Real> values) {
  if (values.size() <= few_values) return add_one_by_one(values);
  counters_.resize(special_bins + 2 * slots_);
  for_each_block(values, [&](std::span<const Real> block) {
    alignas(64) BlockBins bins;
    const Survey survey = find_bins(block, bins);
    if (survey.least < smallest_normal_bits<Real> - 1) return add_one_by_one(block);
    if (widen_for(survey)) find_bins(block, bins);
    extremes_.add(survey.extremes);
    counters_.count(block, bins);
    undrained_ += block.size();
    if (undrained_ >= Counters::capacity) drain();
  });
}

template <class Real>
void BucketCounter<Real>::add_one_by_one(std::span<const Real> values) {
  std::vector<Bucket>& buckets = counted_.buckets;
  if (buckets.size() + values.size() > buckets.capacity()) {
    tidy(buckets);
    buckets.reserve(2 * buckets.size() + 8 * block_values);
  }
  for (const Real value : values) {
    if (!is_finite(value)) {
      ++(is_nan(value) ? counted_.counts.nans : counted_.counts.infinities);
      continue;
    }
    extremes_.add_finite(value);
    ++counted_.counts.finite;
    const Bits magnitude = magnitude_of(value);
    buckets.push_back(magnitude == 0 ? Bucket{.sign = 0, .index = 0, .count = 1}
                                     : Bucket{.sign = key_of(value) < sign_bit<Real> ? -1 : 1,
                                              .index = table_.index_of(magnitude),
                                              .count = 1});
  }
}

template <class Real>
void BucketCounter<Real>::drain() {
  if (std::exchange(undrained_, 0) == 0) return;
  const auto take = [&](std::size_t bin, i32 sign, i32 index) {
    const u64 count = counters_.drain(bin);
    counted_.counts.finite += count;
    if (count != 0) counted_.buckets.push_back({.sign = sign, .index = index, .count = count});
  };
  const i32 first_index = static_cast<i32>(first_slot_) - table_.slot_of_one();
  for (u32 slot = slots_; slot-- != 0;) take(special_bins + 2 * slot + 1, -1, first_index + slot);
  take(zero_bin, 0, 0);
  for (u32 slot = 0; slot < slots_; ++slot) take(special_bins + 2 * slot, 1, first_index + slot);
  counted_.counts.infinities += counters_.drain(infinity_bin);
  counted_.counts.nans += counters_.drain(nan_bin);
}

template <class Real>
void BucketCounter<Real>::move_to(Histogram& into) {
  drain();
  tidy(counted_.buckets);
  if (counted_.counts.finite != 0) {
    counted_.min = value_of<Real>(extremes_.least);
    counted_.max = value_of<Real>(extremes_.greatest);
  }
  merge(into, counted_);
  counted_.buckets.clear();
  counted_ = {.scale = counted_.scale, .buckets = std::move(counted_.buckets)};
  extremes_ = {};
  slots_ = 0;
}

template class BucketCounter<float>;
template class BucketCounter<double>;

}  // namespace wiremill::quantile::cpu
