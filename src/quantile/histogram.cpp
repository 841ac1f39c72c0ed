#include "quantile/histogram.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "wiremill/error.hpp"

namespace wiremill::quantile {
namespace {

void join_neighbours(std::vector<Bucket>& buckets) {
  std::size_t kept = 0;
  for (const Bucket& bucket : buckets) {
    if (kept != 0 && place_of(buckets[kept - 1]) == place_of(bucket)) {
      buckets[kept - 1].count += bucket.count;
    } else {
      buckets[kept++] = bucket;
    }
  }
  buckets.resize(kept);
}

bool comes_before(const Bucket& a, const Bucket& b) { return place_of(a) < place_of(b); }

/// In place, because in a long stream nearly every bucket is there already.
void add_buckets(std::vector<Bucket>& into, std::span<const Bucket> added) {
  std::size_t missing = 0;
  auto at = into.begin();
  for (const Bucket& bucket : added) {
    if (at != into.end() && comes_before(*at, bucket))
      at = std::lower_bound(at, into.end(), bucket, comes_before);
    if (at != into.end() && place_of(*at) == place_of(bucket)) {
      (at++)->count += bucket.count;
    } else {
      ++missing;
    }
  }
  std::size_t old = into.size();
  into.resize(old + missing);
  for (auto bucket = added.rbegin(); missing != 0; ++bucket) {
    for (; old != 0 && comes_before(*bucket, into[old - 1]); --old) into[old - 1 + missing] = into[old - 1];
    if (old == 0 || comes_before(into[old - 1], *bucket)) into[old + --missing] = *bucket;
  }
}

}  // namespace

void tidy(std::vector<Bucket>& buckets) {
  std::ranges::sort(buckets, {}, [](const Bucket& bucket) { return place_of(bucket); });
  join_neighbours(buckets);
}

double relative_error_at(int scale) {
  static const auto bounds = [] {
    // Six digits, rounded up, cover the rounding of an estimate and of a 64-bit integer to a double.
    std::array<double, max_scale - min_scale + 1> all{};
    for (int each = min_scale; each <= max_scale; ++each)
      all[each - min_scale] = std::ceil(1e6 * std::tanh(std::ldexp(std::numbers::ln2, -each - 1))) / 1e6;
    return all;
  }();
  return bounds.at(scale - min_scale);
}

int scale_for(double relative_error) {
  for (int scale = 0; scale <= max_scale && relative_error < 1; ++scale) {
    if (relative_error_at(scale) <= relative_error) return scale;
  }
  throw UsageError(fmt::format("the relative error must be at least {} and below 1, not {}",
                               relative_error_at(max_scale), relative_error));
}

void coarsen(Histogram& histogram, int scale) {
  if (scale >= histogram.scale) return;
  for (Bucket& bucket : histogram.buckets) bucket.index >>= histogram.scale - scale;
  join_neighbours(histogram.buckets);
  histogram.scale = scale;
}

void merge(Histogram& into, const Histogram& other) {
  if (other.counts.finite > ~into.counts.finite)
    throw UsageError("a sketch cannot count 2^64 values or more");
  coarsen(into, other.scale);
  if (other.scale == into.scale) {
    add_buckets(into.buckets, other.buckets);
  } else {
    Histogram coarse = other;
    coarsen(coarse, into.scale);
    add_buckets(into.buckets, coarse.buckets);
  }
  into.counts += other.counts;
  into.min = smaller(into.min, other.min);
  into.max = larger(into.max, other.max);
}

double middle_of(BucketRange range) {
  return range.first +
         (range.last - range.first) * (range.first / range.last / (1 + range.first / range.last));
}

std::optional<Estimate> estimate(const Histogram& histogram, const Quantile& quantile) {
  if (histogram.counts.finite == 0) return std::nullopt;
  const double bound = relative_error_at(histogram.scale);
  const u64 rank = quantile.rank(histogram.counts.finite);
  if (rank == 1) return Estimate{.value = histogram.min, .relative_error = bound};
  if (rank == histogram.counts.finite) return Estimate{.value = histogram.max, .relative_error = bound};
  const Bucket* bucket = histogram.buckets.data();
  for (u64 seen = bucket->count; seen < rank; seen += bucket->count) ++bucket;
  if (bucket->sign == 0) return Estimate{.value = 0, .relative_error = bound};

  const BucketRange range = range_of_bucket(histogram.scale, bucket->index);
  const double size = middle_of(range);
  // The smallest subnormal numbers lie so far apart that the middle is rounded by more than the bound allows.
  const double reached = larger((size - range.first) / range.first, (range.last - size) / range.last);
  return Estimate{.value = std::clamp(bucket->sign * size, histogram.min, histogram.max),
                  .relative_error = reached <= bound ? bound : std::ceil(1e6 * reached + 0.5) / 1e6};
}

}  // namespace wiremill::quantile
