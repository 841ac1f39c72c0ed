// A back end proposes the nearest centre by scores, |c|^2 - 2 x.c, which it computes roughly. This bounds how
// roughly, so that every centre that might be the nearest is measured exactly.
#pragma once

#include <cmath>

#include "core/portable.hpp"

namespace wiremill::cluster {

/// Rows and centres are moved to an origin amid the data, and scaled so that no coordinate exceeds this.
inline constexpr double scaled_extent = 1 << 14;

struct Tolerance {
  /// A product x.c is off by at most relative |x| |c| + absolute (|x| + |c|).
  float relative;
  float absolute;
  /// At least the length of every centre.
  float longest;

  /// For the score of any centre that is no farther from the row than the one with this score.
  [[nodiscard]] WIREMILL_HD_INLINE float error_at(float score, float squared_length) const {
    const float length = std::sqrt(squared_length);
    const float reach = smaller(
        longest, 1.2F * length + 1.01F * std::sqrt(larger(score + squared_length, 0.0F)) + 8 * absolute);
    return 2.05F * (relative * length * reach + absolute * (length + reach + absolute)) +
           0x1p-21F * (reach * reach + squared_length);
  }

  /// The nearest centre's score is not above this.
  [[nodiscard]] WIREMILL_HD_INLINE float threshold(float best, float squared_length) const {
    return best + 2 * error_at(best, squared_length);
  }
};

}  // namespace wiremill::cluster
