// Finding the nearest centres of a few rows.
#pragma once

#include <span>
#include <vector>

#include "cluster/cpu/vectors.hpp"
#include "cluster/frame.hpp"

namespace wiremill::cluster::cpu {

/// Memory on a cache line's border, so that no vector lies across two.
template <class T>
class Aligned {
 public:
  explicit Aligned(std::size_t count) : lines_(divide_up(count * sizeof(T), sizeof(Line))) {}

  [[nodiscard]] T* get() { return reinterpret_cast<T*>(lines_.data()); }
  [[nodiscard]] const T* get() const { return reinterpret_cast<const T*>(lines_.data()); }

 private:
  struct alignas(64) Line {
    std::array<T, 64 / sizeof(T)> items;
  };

  std::vector<Line> lines_;
};

/// Rows on their way to being rounded.
struct Staging {
  Staging(u32 rows, u32 columns);
  [[nodiscard]] Batch batch(u32 rows, const void* const* coming, std::size_t coming_bytes);

  u32 stride;
  Aligned<float> scaled;
  Aligned<i16> values;
  std::vector<float> units;
  std::vector<float> squared_lengths;
};

/// What all threads share in one step.
struct Targets {
  Targets(const Loops& loops, const Frame& frame, double scale, Centres given);

  Loops loops;
  const Frame& frame;
  double scale;
  std::vector<float> float_origin;
  Centres centres;
  u32 padded_centres;
  Aligned<i32> pairs;
  Aligned<float> units;
  Aligned<float> squared_lengths;
  Tolerance tolerance;
};

struct Nearest {
  i32 label;
  /// Every other centre is at least this much farther, in the units of the scores.
  float lead;
};

class Searcher {
 public:
  explicit Searcher(const Targets& targets);

  /// For up to batch_rows rows. `coming` has as many, which are fetched from memory meanwhile.
  template <class T>
  void search(const Targets& targets, std::span<const T* const> rows, const T* const* coming, Nearest* out);

 private:
  Staging staging_;
  Aligned<float> scores_;
};

}  // namespace wiremill::cluster::cpu
