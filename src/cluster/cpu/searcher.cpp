#include "cluster/cpu/searcher.hpp"

#include <cstring>

#include "core/vectors.hpp"

namespace wiremill::cluster::cpu {
namespace {

template <class T>
void scale_row(const T* row, const double* origin, double scale, std::size_t columns, float* out) {
#pragma GCC ivdep
  for (std::size_t column = 0; column < columns; ++column)
    out[column] = static_cast<float>((row[column] - origin[column]) * scale);
}

}  // namespace

Staging::Staging(u32 rows, u32 columns)
    : stride(round_up(columns, column_multiple)),
      scaled(std::size_t{rows} * stride),
      values(std::size_t{rows} * stride),
      units(rows),
      squared_lengths(rows) {}

Batch Staging::batch(u32 rows) {
  return {.rows = rows,
          .stride = stride,
          .values = values.get(),
          .units = units.data(),
          .squared_lengths = squared_lengths.data()};
}

Targets::Targets(const Loops& loops, const Frame& frame, double scale, Centres given)
    : loops(loops),
      frame(frame),
      scale(scale),
      centres(std::move(given)),
      padded_centres(round_up(centres.size(), loops.lanes)),
      pairs(padded_centres * divide_up(centres.columns, 2)),
      units(padded_centres),
      squared_lengths(padded_centres),
      tolerance{.relative = relative_tolerance(centres.columns),
                .absolute = absolute_tolerance(centres.columns),
                .longest = 0} {
  const std::size_t column_pairs = divide_up(centres.columns, 2);
  std::fill_n(squared_lengths.get(), padded_centres, std::numeric_limits<float>::infinity());
  Staging staging(1, centres.columns);
  for (std::size_t index = 0; index < centres.size(); ++index) {
    scale_row(centres[index].data(), frame.origin.data(), scale, centres.columns, staging.scaled.get());
    loops.round(staging.scaled.get(), staging.batch(1));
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
    : staging_(most_rows, targets.centres.columns),
      scores_(std::size_t{most_rows} * targets.padded_centres),
      listed_(targets.padded_centres) {}

template <class T>
void Searcher::search(const Targets& targets, std::span<const T* const> rows, Nearest* out) {
  const auto columns = static_cast<u32>(targets.centres.columns);
  const Batch batch = staging_.batch(rows.size());
  with_widest_vectors([&] {
    for (std::size_t row = 0; row < rows.size(); ++row)
      scale_row(rows[row], targets.frame.origin.data(), targets.scale, columns,
                staging_.scaled.get() + row * batch.stride);
  });
  targets.loops.round(staging_.scaled.get(), batch);
  targets.loops.score(batch,
                      {.centres = targets.padded_centres,
                       .column_pairs = (columns + 1) / 2,
                       .pairs = targets.pairs.get(),
                       .units = targets.units.get(),
                       .squared_lengths = targets.squared_lengths.get()},
                      scores_.get());

  // Squared distances that the nearest centre is within, and that all others are beyond.
  std::array<float, most_rows> within{};
  std::array<float, most_rows> beyond{};
  std::array<float, most_rows> best{};
  std::array<float, most_rows> next{};
  const Tolerance tolerance = targets.tolerance;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const Shortlist list =
        targets.loops.shortlist(scores_.get() + row * targets.padded_centres, targets.padded_centres,
                                tolerance, batch.squared_lengths[row], listed_.data());
    best[row] = list.best;
    next[row] = smaller(list.next, 1e30F);
    within[row] = beyond[row] = 1e30F;
    out[row].label = static_cast<i32>(listed_[0]);
    if (list.count == 1) continue;
    with_widest_vectors([&] {
      double least = std::numeric_limits<double>::infinity();
      double second = least;
      for (const u32 centre : std::span(listed_).first(list.count)) {
        const double distance = squared_distance(rows[row], targets.centres[centre].data(), columns);
        out[row].label = distance < least ? static_cast<i32>(centre) : out[row].label;
        second = smaller(second, larger(least, distance));
        least = smaller(least, distance);
      }
      within[row] = static_cast<float>(least * targets.scale * targets.scale);
      beyond[row] = static_cast<float>(second * targets.scale * targets.scale);
    });
  }
  with_widest_vectors([&, lengths = batch.squared_lengths, count = rows.size()] {
#pragma GCC ivdep
    for (std::size_t row = 0; row < count; ++row) {
      // The factors cover the rounding of the row's own length, and of this arithmetic.
      const float length = lengths[row];
      const float upper =
          smaller(within[row], best[row] + 1.0002F * length + tolerance.error_at(best[row], length));
      const float lower =
          smaller(beyond[row], next[row] + 0.9998F * length - tolerance.error_at(next[row], length));
      out[row].lead = 0.9999F * std::sqrt(larger(lower, 0.0F)) - std::sqrt(larger(upper, 0.0F)) - 0x1p-60F;
    }
  });
}

template void Searcher::search(const Targets&, std::span<const float* const>, Nearest*);
template void Searcher::search(const Targets&, std::span<const double* const>, Nearest*);

}  // namespace wiremill::cluster::cpu
