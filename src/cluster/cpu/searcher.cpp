#include "cluster/cpu/searcher.hpp"

#include <cstring>
#include <utility>

#include "core/vectors.hpp"

namespace wiremill::cluster::cpu {
namespace {

template <class T>
void scale_row(const T* row, const T* origin, T scale, std::size_t columns, float* out) {
  WIREMILL_INDEPENDENT
  for (std::size_t column = 0; column < columns; ++column)
    out[column] = static_cast<float>((row[column] - origin[column]) * scale);
}

struct Settled {
  u32 centre = 0;
  double least = std::numeric_limits<double>::infinity();
  double second = std::numeric_limits<double>::infinity();
};

/// Measures the centres whose scores are up to the threshold.
template <class T>
Settled settle(const T* row, const Centres& centres, const float* scores, float threshold) {
  constexpr std::size_t run = 32;
  Settled found;
  const std::size_t count = centres.size();
  for (std::size_t first = 0; first < count; first += run) {
    u32 listed = 0;
    const auto size = static_cast<u32>(smaller(run, count - first));
    for (u32 at = 0; at < size; ++at) listed |= (scores[first + at] <= threshold ? 1U : 0U) << at;
    for (; listed != 0; listed &= listed - 1) {
      const u32 centre = first + std::countr_zero(listed);
      const double distance = squared_distance(row, centres[centre].data(), centres.columns);
      found = {.centre = distance < found.least ? centre : found.centre,
               .least = smaller(found.least, distance),
               .second = smaller(found.second, larger(found.least, distance))};
    }
  }
  return found;
}

}  // namespace

Staging::Staging(u32 rows, u32 columns)
    : stride(round_up(columns, column_multiple)),
      scaled(std::size_t{rows} * stride),
      values(std::size_t{rows} * stride),
      units(rows),
      squared_lengths(rows) {}

Batch Staging::batch(u32 rows, const void* const* coming, std::size_t coming_bytes) {
  return {.rows = rows,
          .stride = stride,
          .values = values.get(),
          .units = units.data(),
          .squared_lengths = squared_lengths.data(),
          .coming = coming,
          .coming_bytes = coming_bytes};
}

Targets::Targets(const Loops& loops, const Frame& frame, double scale, Centres given)
    : loops(loops),
      frame(frame),
      scale(scale),
      float_origin(frame.origin.begin(), frame.origin.end()),
      centres(std::move(given)),
      padded_centres(round_up(centres.size(), loops.lanes)),
      pairs(padded_centres * divide_up(centres.columns, 2)),
      units(padded_centres),
      squared_lengths(padded_centres),
      tolerance{
          .relative = relative_tolerance(centres.columns), .absolute = absolute_tolerance, .longest = 0} {
  const std::size_t column_pairs = divide_up(centres.columns, 2);
  std::fill_n(squared_lengths.get(), padded_centres, std::numeric_limits<float>::infinity());
  Staging staging(1, centres.columns);
  for (std::size_t index = 0; index < centres.size(); ++index) {
    scale_row(centres[index].data(), frame.origin.data(), scale, centres.columns, staging.scaled.get());
    const void* const next = centres[smaller(index + 1, centres.size() - 1)].data();
    loops.round(staging.scaled.get(), staging.batch(1, &next, 0));
    i32* const out = pairs.get() + (index - index % loops.lanes) * column_pairs + index % loops.lanes;
    for (std::size_t pair = 0; pair < column_pairs; ++pair)
      std::memcpy(out + pair * loops.lanes, staging.values.get() + 2 * pair, sizeof(i32));
    const double squared_length =
        squared_distance(centres[index].data(), frame.origin.data(), centres.columns) * scale * scale;
    units.get()[index] = -2 * staging.units[0];
    squared_lengths.get()[index] = static_cast<float>(squared_length);
    tolerance.longest = larger(tolerance.longest, static_cast<float>(1.001 * std::sqrt(squared_length)));
  }
}

Searcher::Searcher(const Targets& targets)
    : staging_(batch_rows, targets.centres.columns),
      scores_(std::size_t{batch_rows} * targets.padded_centres) {}

template <class T>
void Searcher::search(const Targets& targets, std::span<const T* const> rows, const T* const* coming,
                      Nearest* out) {
  const auto columns = static_cast<u32>(targets.centres.columns);
  const Batch batch =
      staging_.batch(rows.size(), reinterpret_cast<const void* const*>(coming), columns * sizeof(T));
  const T* const origin =
      std::get<const T*>(std::pair(targets.float_origin.data(), targets.frame.origin.data()));
  with_widest_vectors([&] {
    const auto scale = static_cast<T>(targets.scale);
    float* const scaled = staging_.scaled.get();
    for (std::size_t row = 0; row < rows.size(); ++row)
      scale_row(rows[row], origin, scale, columns, scaled + row * batch.stride);
  });
  targets.loops.round(staging_.scaled.get(), batch);
  targets.loops.score(batch,
                      {.centres = targets.padded_centres,
                       .column_pairs = (columns + 1) / 2,
                       .pairs = targets.pairs.get(),
                       .units = targets.units.get(),
                       .squared_lengths = targets.squared_lengths.get()},
                      scores_.get());

  Shortlists lists;
  targets.loops.shortlist(batch, scores_.get(), targets.padded_centres, targets.tolerance, lists);

  with_widest_vectors([&] {
    // Squared distances that the nearest centre is within, and that all others are beyond.
    constexpr float unknown = 1e30F;
    std::array<float, batch_rows> within;
    std::array<float, batch_rows> beyond;
    within.fill(unknown);
    beyond.fill(unknown);
    const std::size_t count = rows.size();
    for (std::size_t row = 0; row < count; ++row) {
      if (lists.count[row] == 1) continue;
      const Settled found = settle(rows[row], targets.centres, scores_.get() + row * targets.padded_centres,
                                   lists.threshold[row]);
      lists.centre[row] = found.centre;
      within[row] = static_cast<float>(found.least * targets.scale * targets.scale);
      beyond[row] = static_cast<float>(found.second * targets.scale * targets.scale);
    }
    const Tolerance tolerance = targets.tolerance;
    const float* const lengths = batch.squared_lengths;
    Nearest* const nearest = out;
    WIREMILL_INDEPENDENT
    for (std::size_t row = 0; row < count; ++row) {
      // The factors cover the rounding of the row's own length, and of this arithmetic.
      const float length = lengths[row];
      const float best = lists.best[row];
      const float next = smaller(lists.next[row], unknown);
      const float upper = smaller(within[row], best + 1.0002F * length + tolerance.error_at(best, length));
      const float lower = smaller(beyond[row], next + 0.9998F * length - tolerance.error_at(next, length));
      nearest[row].label = static_cast<i32>(lists.centre[row]);
      nearest[row].lead =
          0.9999F * std::sqrt(larger(lower, 0.0F)) - std::sqrt(larger(upper, 0.0F)) - 0x1p-60F;
    }
  });
}

template void Searcher::search(const Targets&, std::span<const float* const>, const float* const*, Nearest*);
template void Searcher::search(const Targets&, std::span<const double* const>, const double* const*,
                               Nearest*);

}  // namespace wiremill::cluster::cpu
