#include "cluster/backend.hpp"

#include <algorithm>

#include "core/vectors.hpp"

namespace wiremill::cluster {
namespace {

/// Moments field by field, so that vector instructions take several columns at once.
template <class T>
void survey_block(const Dataset& data, const T* rows, std::size_t count, Moments* out) {
  constexpr std::size_t run = 128;
  for (std::size_t left = 0; left < data.columns; left += run) {
    const auto width = smaller<std::size_t>(run, data.columns - left);
    std::array<std::array<double, run>, 6> fields;
    const auto get = [&](std::size_t at) {
      // NOLINTNEXTLINE(modernize-use-designated-initializers)
      return Moments{fields[0][at], fields[1][at], fields[2][at],
                     fields[3][at], fields[4][at], fields[5][at]};
    };
    const auto put = [&](std::size_t at, const Moments& moments) {
      std::tie(fields[0][at], fields[1][at], fields[2][at], fields[3][at], fields[4][at], fields[5][at]) =
          std::tuple(moments.count, moments.first, moments.sum, moments.squares, moments.least,
                     moments.greatest);
    };
    for (std::size_t at = 0; at < width; ++at) put(at, {});
    for (std::size_t row = 0; row < count; ++row) {
      const T* const values = rows + row * data.columns + left;
      for (std::size_t at = 0; at < width; ++at) {
        Moments moments = get(at);
        moments.add(values[at]);
        put(at, moments);
      }
    }
    for (std::size_t at = 0; at < width; ++at) out[left + at] = get(at);
  }
}

}  // namespace

std::vector<Moments> survey_on_host(const Job& job) {
  const Dataset& data = job.data;
  std::vector<Moments> moments(data.blocks.size() * data.columns);
  for_each_block(job.resources.pool, job.stop, data,
                 [&](const auto* rows, std::size_t first, std::size_t count, unsigned) {
                   with_widest_vectors(
                       [&] { survey_block(data, rows, count, &moments[first / block_rows * data.columns]); });
                 });
  return moments;
}

Centres rows_on_host(const Dataset& data, std::span<const u64> rows) {
  Centres found(rows.size(), data.columns);
  visit_real(data.type, [&]<class T>(T) {
    std::vector<T> values(data.columns);
    for (std::size_t index = 0; index < rows.size(); ++index) {
      data.copy_rows(rows[index], 1, reinterpret_cast<std::byte*>(values.data()));
      std::ranges::copy(values, found[index].begin());
    }
  });
  return found;
}

std::vector<Moments> combined(std::span<const Moments> of_blocks, std::size_t columns) {
  std::vector<Moments> all(columns);
  for (std::size_t first = 0; first < of_blocks.size(); first += columns) {
    for (std::size_t column = 0; column < columns; ++column) all[column].add(of_blocks[first + column]);
  }
  return all;
}

}  // namespace wiremill::cluster
