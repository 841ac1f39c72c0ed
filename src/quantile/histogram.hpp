// What is done with a histogram once its values are counted.
#pragma once

#include <optional>

#include "quantile/buckets.hpp"
#include "wiremill/quantile.hpp"

namespace wiremill::quantile {

using Bucket = Histogram::Bucket;

/// Rises with the values that a bucket holds.
WIREMILL_HD_INLINE i32 place_of(const Bucket& bucket) {
  return bucket.sign * (bucket.index + (octaves_below_one << max_scale) + 1);
}

/// Puts buckets in order, and joins those that are the same.
void tidy(std::vector<Bucket>& buckets);

/// Throws UsageError.
int scale_for(double relative_error);
double relative_error_at(int scale);

void coarsen(Histogram& histogram, int scale);

/// `into` gets the coarser scale. Throws UsageError if a count would overflow.
void merge(Histogram& into, const Histogram& other);

/// The value within the range that is relatively closest to both ends.
double middle_of(BucketRange range);

std::optional<Estimate> estimate(const Histogram& histogram, const Quantile& quantile);

}  // namespace wiremill::quantile
