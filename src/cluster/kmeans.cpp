// The public calls on matrices.
#include <fmt/format.h>

#include "cluster/seeding.hpp"
#include "core/vectors.hpp"

namespace wiremill {
namespace {

using namespace cluster;

/// Real numbers whose rows lie one after the other. They move only from the GPU to a job on the CPU.
Matrix packed(const Context& context, const Matrix& data, bool must_be_on_host) {
  if (data.columns == 0 || data.columns > max_features)
    throw UsageError(fmt::format("rows must have 1 to {} columns, not {}", max_features, data.columns));
  const Context placing(
      {.device = must_be_on_host ? Device::cpu : Device::automatic, .threads = context.threads()});
  return to_matrix(placing, data, {.type = data.type == Type::float32 ? Type::float32 : Type::float64});
}

struct Rows {
  Rows(const Context& context, const Matrix& given, std::span<const double> weights)
      : matrix(packed(context, given, context.options().device == Device::cpu)), data(matrix) {
    if (!weights.empty() && weights.size() != data.rows)
      throw UsageError(fmt::format("there are {} sample weights for {} rows", weights.size(), data.rows));
    data.weights = weights;
  }

  Matrix matrix;
  Dataset data;
};

void check_centres(const Matrix& data, const Centres& centres) {
  if (centres.columns != data.columns)
    throw UsageError(
        fmt::format("the data has {} features, and the centres {}", data.columns, centres.columns));
  if (centres.size() == 0 || centres.size() > max_clusters)
    throw UsageError(fmt::format("there can be 1 to {} centres, not {}", max_clusters, centres.size()));
}

}  // namespace

KMeansResult kmeans(const Context& context, const Matrix& data, const KMeansOptions& options,
                    std::span<const double> weights, const std::stop_token& cancel) {
  check_options(options, data.columns);
  if (data.rows < options.clusters)
    throw UsageError(fmt::format("{} clusters need as many rows, and there are only n_samples={}",
                                 options.clusters, data.rows));
  const Rows rows(context, data, weights);
  Fitter fitter(context, rows.data, products_of(options), cancel);
  try {
    return fitter.fit(options);
  } catch (const TooFewRows& error) {
    if (!options.may_repeat_centres) throw;
    KMeansResult result = fitter.fit({.clusters = error.distinct});
    std::vector<double>& values = result.centres.values;
    while (values.size() < options.clusters * data.columns)
      values.push_back(values[values.size() - data.columns]);
    result.note = error.what();
    return result;
  }
}

Assignment assign(const Context& context, const Matrix& data, const Centres& centres,
                  std::span<const double> weights, const std::stop_token& cancel) {
  check_centres(data, centres);
  if (data.rows == 0) return {};
  const Rows rows(context, data, weights);
  return Fitter(context, rows.data, products_of({.clusters = centres.size(), .max_iterations = 1}), cancel)
      .assign(centres);
}

Matrix distances(const Context& context, const Matrix& data, const Centres& centres) {
  check_centres(data, centres);
  const Matrix on_host = packed(context, data, true);
  const std::size_t count = centres.size();
  const PerRow<double> found = per_row<double>(context.resources(), data.rows * count);
  for_each_block(context.resources().pool, {}, Dataset(on_host),
                 [&](const auto* rows, std::size_t first, std::size_t size, unsigned) {
                   with_widest_vectors([&] {
                     for (std::size_t row = 0; row < size; ++row) {
                       for (std::size_t centre = 0; centre < count; ++centre)
                         found[(first + row) * count + centre] = std::sqrt(squared_distance(
                             rows + row * data.columns, centres[centre].data(), data.columns));
                     }
                   });
                   require_moderate(found.subspan(first * count, size * count), "the data");
                 });
  return {.data = found.data(),
          .type = Type::float64,
          .rows = data.rows,
          .columns = count,
          .row_stride = static_cast<std::ptrdiff_t>(count),
          .storage = found.storage};
}

}  // namespace wiremill
