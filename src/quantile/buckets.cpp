#include "quantile/buckets.hpp"

#include <array>
#include <vector>

namespace wiremill::quantile {
namespace {

constexpr u32 finest_buckets = 1U << max_scale;

/// Of two fractions in units of 2^-128.
u128 multiply(u128 a, u128 b) {
  const auto high = [](u128 value) { return value >> 64; };
  const auto low = [](u128 value) { return static_cast<u128>(static_cast<u64>(value)); };
  return high(a) * high(b) + high(high(a) * low(b)) + high(low(a) * high(b));
}

/// The first 64 bits of 2^(step / 1024) - 1. Summed in integers, so that no maths library can move a
/// boundary.
u64 boundary_fraction(u32 step) {
  static const auto fractions = [] {
    u128 ln2 = 0;
    for (u32 term = 1; term < 128; ++term) ln2 += (u128{1} << (128 - term)) / term;
    std::array<u64, finest_buckets> all{};
    for (u32 at = 0; at < finest_buckets; ++at) {
      const u128 exponent = ln2 / finest_buckets * at;
      u128 sum = 0;
      u32 order = 1;
      for (u128 term = exponent; term != 0; term = multiply(term, exponent) / ++order) sum += term;
      all[at] = static_cast<u64>(sum >> 64);
    }
    return all;
  }();
  return fractions[step];
}

/// The mantissa of the last number that is not above a boundary within an octave.
template <class Real>
Key<Real> boundary_mantissa(int scale, u32 bucket) {
  return boundary_fraction(bucket << (max_scale - scale)) >> (64 - mantissa_bits<Real>);
}

template <class Real>
std::vector<Key<Real>> make_corrections(int scale) {
  using Bits = Key<Real>;
  const u32 shift = mantissa_bits<Real> - scale;
  std::vector<Bits> corrections(std::size_t{2} << scale);
  u32 bucket = 0;
  for (Bits cell = 0; cell < corrections.size(); ++cell) {
    const Bits start = cell << (shift - 1);
    const Bits end = (cell + 1) << (shift - 1);
    while (bucket + 1 < (1U << scale) && boundary_mantissa<Real>(scale, bucket + 1) + 1 < end) ++bucket;
    corrections[cell] =
        (Bits{bucket} << shift) - larger<Bits>(start, boundary_mantissa<Real>(scale, bucket) + 1);
  }
  return corrections;
}

/// The greatest double that is not above base^index.
double boundary(int scale, i64 index) {
  const i64 octave = scale >= 0 ? index >> scale : index * (i64{1} << -scale);
  if (octave >= octaves_above_one) return std::numeric_limits<double>::max();
  const u64 mantissa = scale > 0 ? boundary_mantissa<double>(scale, index & ((1 << scale) - 1)) : 0;
  const i64 exponent = octave + octaves_above_one - 1;
  if (exponent > 0)
    return std::bit_cast<double>(static_cast<u64>(exponent) << mantissa_bits<double> | mantissa);
  return std::bit_cast<double>((smallest_normal_bits<double> | mantissa) >> smaller<i64>(63, 1 - exponent));
}

}  // namespace

template <class Real>
BucketTable<Real> bucket_table(int scale) {
  static const auto tables = [] {
    std::array<std::vector<Key<Real>>, max_scale + 1> all;
    for (int each = 0; each <= max_scale; ++each) all[each] = make_corrections<Real>(each);
    return all;
  }();
  return {.corrections = tables.at(scale).data(), .scale = static_cast<u32>(scale)};
}

template BucketTable<float> bucket_table(int);
template BucketTable<double> bucket_table(int);

BucketRange range_of_bucket(int scale, i32 index) {
  return {.first = std::bit_cast<double>(std::bit_cast<u64>(boundary(scale, index)) + 1),
          .last = boundary(scale, i64{index} + 1)};
}

}  // namespace wiremill::quantile
