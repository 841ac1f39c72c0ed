#include "wiremill/kmeans.hpp"

#include <gmock/gmock.h>

#include <random>

#include "cluster/cpu/searcher.hpp"
#include "support/flow_run.hpp"

namespace wiremill::test {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::ThrowsMessage;
using testing::UnorderedElementsAre;

template <class T>
Matrix matrix_of(const std::vector<T>& values, std::size_t columns) {
  return {.data = values.data(),
          .type = sizeof(T) == 4 ? Type::float32 : Type::float64,
          .rows = values.size() / columns,
          .columns = columns,
          .row_stride = static_cast<std::ptrdiff_t>(columns)};
}

struct Shape {
  std::size_t rows;
  std::size_t columns;
  std::size_t clusters;
  /// Of the rows around ten points, which lie within 1 of `offset`.
  double spread;
  double offset = 0;
};

template <class T>
std::vector<T> blobs(const Shape& shape) {
  std::mt19937_64 random(shape.rows + shape.columns);
  const auto uniform = [&] { return 2 * std::generate_canonical<double, 53>(random) - 1; };
  std::vector<double> points(10 * shape.columns);
  std::ranges::generate(points, uniform);
  std::vector<T> values(shape.rows * shape.columns);
  for (std::size_t at = 0; at < values.size(); ++at)
    values[at] = static_cast<T>(shape.offset + points[at % points.size()] + shape.spread * uniform());
  return values;
}

template <class T>
Centres first_rows(const std::vector<T>& values, const Shape& shape) {
  Centres centres(shape.clusters, shape.columns);
  std::copy_n(values.begin(), centres.values.size(), centres.values.begin());
  return centres;
}

template <class T>
std::vector<i32> nearest_by_measuring(const std::vector<T>& values, const Centres& centres) {
  const Matrix all = distances(Context(), matrix_of(values, centres.columns), centres);
  std::vector<i32> labels;
  for (const auto* row = static_cast<const double*>(all.data); labels.size() < all.rows; row += all.columns)
    labels.push_back(static_cast<i32>(std::min_element(row, row + all.columns) - row));
  return labels;
}

/// Wide and narrow, unaligned, with ties that no rough score can settle, and far from the origin.
constexpr std::array<Shape, 8> shapes{
    {{.rows = 9000, .columns = 1, .clusters = 5, .spread = 1},
     {.rows = 5000, .columns = 7, .clusters = 17, .spread = 1},
     {.rows = 4097, .columns = 80, .clusters = 70, .spread = 1e-4},
     {.rows = 1500, .columns = 127, .clusters = 33, .spread = 3},
     {.rows = 700, .columns = 300, .clusters = 20, .spread = 0.01},
     {.rows = 1300, .columns = 36, .clusters = 600, .spread = 0.5},
     {.rows = 3000, .columns = 16, .clusters = 12, .spread = 1, .offset = 1e6},
     {.rows = 33, .columns = 50, .clusters = 1, .spread = 1}}};

class KMeans : public OnEachDevice {
 protected:
  template <class T>
  void check_every_label_is_the_nearest() {
    for (const Shape& shape : shapes) {
      SCOPED_TRACE(shape.columns);
      const std::vector<T> values = blobs<T>(shape);
      const KMeansOptions options{.clusters = shape.clusters,
                                  .start = first_rows(values, shape),
                                  .max_iterations = 6,
                                  .tolerance = 0};
      const Matrix data = matrix_of(values, shape.columns);
      const KMeansResult found = kmeans(context, to_matrix(context, data, {.type = data.type}), options);
      EXPECT_EQ(found.device, GetParam());
      EXPECT_TRUE(std::ranges::equal(found.labels, nearest_by_measuring(values, found.centres)));
      const KMeansResult on_one_core = kmeans(Context({.device = Device::cpu, .threads = 1}), data, options);
      EXPECT_TRUE(found.centres == on_one_core.centres);
      EXPECT_EQ(found.inertia, on_one_core.inertia);
    }
  }

  Context context{{.device = GetParam(), .threads = 3}};
};
RUN_ON_EACH_DEVICE(KMeans);

TEST_P(KMeans, NearTwinsKeepTheirInertia) {
  const std::vector<float> values{-1.0001F, -0.9999F, 0.9999F, 1.0001F};
  const KMeansResult found = kmeans(context, matrix_of(values, 1), {.clusters = 2});
  EXPECT_THAT(found.centres.values, UnorderedElementsAre(DoubleNear(-1, 1e-7), DoubleNear(1, 1e-7)));
  EXPECT_NEAR(found.inertia, 4.0e-8, 2e-11);
}

TEST_P(KMeans, TwentyMillionOnesAreAllCounted) {
  std::vector<float> values(20'000'000, 0);
  std::fill_n(values.begin(), 10'000'000, 2);
  EXPECT_EQ(kmeans(context, matrix_of(values, 1), {.clusters = 1, .start = Centres(1, 1)}).inertia,
            20'000'000);
}

TEST_P(KMeans, EveryLabelOfFloatsIsTheNearest) { check_every_label_is_the_nearest<float>(); }
TEST_P(KMeans, EveryLabelOfDoublesIsTheNearest) { check_every_label_is_the_nearest<double>(); }

TEST_P(KMeans, OfEquallyNearCentresTheFirstWins) {
  Centres centres(40, 1);
  for (std::size_t index = 0; index < 40; ++index)
    centres[index][0] = index < 18 ? 9 : 1 - 2.0 * static_cast<double>(index % 2);
  const std::vector<double> values{0, -0.5, 9, 5};
  EXPECT_THAT(assign(context, matrix_of(values, 1), centres).labels, testing::ElementsAre(18, 19, 0, 0));
}

TEST_P(KMeans, AnOutlierCostsTheOthersNoPrecision) {
  std::vector<double> values{1e12};
  for (int repeat = 0; repeat < 3000; ++repeat) values.insert(values.end(), {0.001, 0.002, 0.008, 0.009});
  EXPECT_THAT(kmeans(context, matrix_of(values, 1), {.clusters = 3}).centres.values,
              UnorderedElementsAre(1e12, DoubleNear(0.0015, 1e-15), DoubleNear(0.0085, 1e-15)));
  values[0] = 3e38;
  EXPECT_THAT([&] { kmeans(context, matrix_of(values, 1), {.clusters = 3, .max_iterations = 5}); },
              ThrowsMessage<UsageError>(HasSubstr("too far beyond the others")));
}

TEST_P(KMeans, ASeedGivesOneResultOnAnyDeviceAndInAnyMemory) {
  const Shape shape{.rows = 30'000, .columns = 9, .clusters = 10, .spread = 0.05};
  const std::vector<float> values = blobs<float>(shape);
  std::vector<double> weights(shape.rows);
  for (std::size_t row = 0; row < shape.rows; ++row) weights[row] = static_cast<double>(row % 7) / 3;
  const auto fit = [&](const Context& where, const Matrix& data) {
    return kmeans(where, data, {.clusters = shape.clusters, .starts = 2, .seed = 5}, weights);
  };
  const Matrix data = matrix_of(values, shape.columns);
  const KMeansResult expected = fit(Context({.device = Device::cpu, .threads = 1}), data);
  EXPECT_LT(expected.inertia, shape.rows * shape.columns * shape.spread * shape.spread / 2)
      << "a blob was missed";
  for (const KMeansResult& found :
       {fit(context, data), fit(context, to_matrix(context, data)),
        fit(Context({.device = GetParam(), .gpu_memory_limit = 1 << 20}), data)}) {
    EXPECT_TRUE(found.centres == expected.centres);
    EXPECT_EQ(found.inertia, expected.inertia);
  }
}

TEST_P(KMeans, EmptyClustersGetTheFarthestDistinctRows) {
  const std::vector<float> values{0, 0, 0, 1, 50, 50, 50, 20};
  Centres start(4, 1);
  start.values = {0, -100, -200, -300};
  EXPECT_THAT(kmeans(context, matrix_of(values, 1), {.clusters = 4, .start = start}).centres.values,
              UnorderedElementsAre(0, 1, 20, 50));
}

TEST_P(KMeans, WhatCannotBeClusteredIsRefused) {
  for (const std::size_t rows : {30, 30'000}) {
    std::vector<float> values(rows);
    for (std::size_t row = 0; row < rows; ++row) values[row] = 0.1F * static_cast<float>(row % 3);
    for (const Centres& start : {Centres(), Centres(4, 1)}) {
      EXPECT_THAT(
          [&] { kmeans(context, matrix_of(values, 1), {.clusters = 4, .start = start}); },
          ThrowsMessage<UsageError>(HasSubstr("4 clusters need as many distinct rows, and the data has 3")));
    }
    values.back() = std::numeric_limits<float>::quiet_NaN();
    EXPECT_THAT([&] { kmeans(context, matrix_of(values, 1), {.clusters = 2}); },
                ThrowsMessage<UsageError>(HasSubstr("NaN")));
  }
}

TEST(Scores, EveryInstructionSetFindsTheNearest) {
  using namespace cluster;
  for (const Shape& shape : shapes) {
    const std::vector<float> values = blobs<float>(shape);
    const Centres centres = first_rows(values, shape);
    const std::vector<i32> expected = nearest_by_measuring(values, centres);
    std::vector<Moments> columns(shape.columns);
    for (std::size_t at = 0; at < values.size(); ++at) columns[at % shape.columns].add(values[at]);
    const Frame frame(Dataset(matrix_of(values, shape.columns)), columns, centres);
    for (const u32 bits : {0, 256, 512}) {
      const cpu::Targets targets(cpu::widest_loops(bits), frame, frame.scale_for(centres), centres);
      cpu::Searcher searcher(targets);
      for (std::size_t row = 0; row < shape.rows; row += 3) {
        cpu::Nearest found{};
        const std::array rows{&values[row * shape.columns]};
        searcher.search<float>(targets, rows, rows.data(), &found);
        ASSERT_EQ(found.label, expected[row]) << bits << " bits, " << shape.columns << " columns";
      }
    }
  }
}

}  // namespace
}  // namespace wiremill::test
