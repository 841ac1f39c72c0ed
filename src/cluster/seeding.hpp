// Choosing the first centres: k-means|| finds weighted candidates among all rows, and greedy k-means++ picks
// from them.
#pragma once

#include <vector>

#include "cluster/fitter.hpp"

namespace wiremill::cluster {

/// Distinct and sorted, so that among few rows neither their order matters, nor whether a row is repeated or
/// weighted.
struct Candidates {
  Centres points;
  std::vector<double> weights;
};

/// Throws TooFewRows if there are fewer distinct rows than clusters.
Candidates find_candidates(Fitter& fitter, std::size_t clusters, u64 seed);

Centres choose_start(const Job& job, const Candidates& candidates, std::size_t clusters, u64 seed,
                     unsigned start);

class TooFewRows : public UsageError {
 public:
  TooFewRows(std::size_t clusters, std::size_t distinct);

  std::size_t distinct;
};

/// From 0 to below 1. Any thread can draw any number of any stream.
inline double uniform(u64 seed, u64 stream, u64 index) {
  const u64 key =
      mix(seed ^ 0xa076'1d64'78bd'642f, 0xe703'7ed1'a0b4'28db) + mix(stream + 1, 0x8ebc'6af0'9c88'c6e3);
  const u64 state = key + index * 0x9e37'79b9'7f4a'7c15;
  return static_cast<double>(mix(state, state ^ 0x5899'65cc'7537'4cc3) >> 11) * 0x1p-53;
}

}  // namespace wiremill::cluster
