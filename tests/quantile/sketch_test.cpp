#include <gmock/gmock.h>

#include "quantile/histogram.hpp"
#include "quantile/samples.hpp"

namespace wiremill::test {
namespace {

using Bucket = Histogram::Bucket;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Limits = std::numeric_limits<double>;

class Sketch : public WithValues {
 protected:
  QuantileSketch of(const Values& values, double relative_error = usual_relative_error) {
    QuantileSketch sketch(relative_error);
    EXPECT_EQ(sketch.update(context, values), GetParam());
    return sketch;
  }

  static void expect_within_bound(const QuantileSketch& sketch, std::vector<double> values, double most) {
    std::ranges::sort(values);
    for (int step = 0; step <= 200; ++step) {
      const Quantile quantile(step / 200.0);
      const long double exact = values[quantile.rank(values.size()) - 1];
      const Estimate found = sketch.quantile(quantile).value_or(Estimate{.value = Limits::quiet_NaN()});
      ASSERT_LE(std::abs(found.value - exact), found.relative_error * std::abs(exact)) << quantile.value();
      ASSERT_LE(found.relative_error, most);
    }
    EXPECT_EQ(sketch.histogram().min, values.front());
    EXPECT_EQ(sketch.histogram().max, values.back());
  }

  /// Every finite pattern of bits is as likely as any other.
  template <class Real>
  static std::vector<Real> any_bits(std::size_t count, u64 seed) {
    std::mt19937_64 random(seed);
    std::vector<Real> values;
    while (values.size() < count) {
      const auto value = std::bit_cast<Real>(static_cast<quantile::Key<Real>>(random()));
      if (std::isfinite(value)) values.push_back(value);
    }
    return values;
  }
};
RUN_ON_EACH_DEVICE(Sketch);

TEST_P(Sketch, OneValueIsEveryQuantile) {
  EXPECT_THAT(of(values_of(std::vector{123.0})).quantile(0.9),
              testing::Optional(testing::Field(&Estimate::value, 123)));
  EXPECT_FALSE(of(values_of(std::vector<double>())).quantile(0.9));
}

TEST_P(Sketch, NanAndInfinitiesAreCountedApart) {
  for (const u64 repeats : {1, 3000}) {
    std::vector<double> values;
    for (u64 repeat = 0; repeat < repeats; ++repeat)
      values.insert(values.end(), {2, 4, 1, Limits::quiet_NaN(), Limits::infinity()});
    const Histogram found = of(values_of(as<float>(values))).histogram();
    EXPECT_EQ(found, of(values_of(values)).histogram());
    EXPECT_EQ(found.counts, (ValueCounts{.finite = 3 * repeats, .nans = repeats, .infinities = repeats}));
    EXPECT_EQ(std::pair(found.min, found.max), std::pair(1.0, 4.0));
  }
}

TEST_P(Sketch, ABucketIncludesItsUpperBoundary) {
  const std::vector<double> values{-2,           0, -0.0, Limits::denorm_min(), 1, std::nextafter(1.0, 2),
                                   Limits::max()};
  EXPECT_THAT(of(values_of(values)).histogram().buckets,
              ElementsAre(Bucket{-1, 63, 1}, Bucket{0, 0, 2}, Bucket{1, -1074 * 64 - 1, 1}, Bucket{1, -1, 1},
                          Bucket{1, 0, 1}, Bucket{1, 1024 * 64 - 1, 1}));
}

TEST_P(Sketch, KeepsItsBoundOnEveryShape) {
  for (const double bound : {0.01, 0.00034, 0.4}) {
    for (const auto& [name, values] : shapes(20'000, 5)) {
      SCOPED_TRACE(name);
      expect_within_bound(of(resident(values, Type::float64), bound), values, bound);
    }
  }
}

TEST_P(Sketch, KeepsItsBoundOverTheWholeRange) {
  const std::vector<double> values = any_bits<double>(40'000, 6);
  expect_within_bound(of(values_of(values)), values, 0.01);
  std::vector<double> subnormal(1000);
  for (std::size_t at = 0; at < subnormal.size(); ++at)
    subnormal[at] = static_cast<double>(at) * Limits::denorm_min();
  expect_within_bound(of(values_of(subnormal)), subnormal, 0.011);
}

TEST_P(Sketch, IsTheSameForAnyDeviceTypeOrderAndMerging) {
  auto all = shapes(70'000, 7);
  const std::vector<float> wild = any_bits<float>(70'000, 8);
  all["any bits"].assign(wild.begin(), wild.end());
  for (const auto& [name, given] : all) {
    const std::vector<float> floats = as<float>(given);
    const std::vector<double> doubles(floats.rbegin(), floats.rend());
    const Context cpu({.device = Device::cpu});
    QuantileSketch merged;
    for (std::size_t first = 0, size = 1; first < doubles.size(); first += size, size = 2 * size + 1) {
      QuantileSketch part(first % 2 == 0 ? 0.01 : 0.001);
      part.update(cpu, values_of(std::span(doubles).subspan(first, smaller(size, doubles.size() - first))));
      merged.merge(part);
    }
    EXPECT_TRUE(of(resident(floats, Type::float32)) == merged) << name;
    EXPECT_TRUE(of(values_of(floats)) == merged) << name;
    EXPECT_TRUE(of(resident(doubles, Type::float64)) == merged) << name;
    EXPECT_TRUE(QuantileSketch::from_json(merged.to_json()) == merged) << name;
  }
  const std::vector<double> whole = all["rising"];
  EXPECT_TRUE(of(resident(as<u32>(whole), Type::uint32)) == of(values_of(whole)));
}

TEST_P(Sketch, StreamsThroughLittleGpuMemory) {
  const std::vector<double> values = shapes(200'000, 9)["heavy tail"];
  QuantileSketch sketch;
  sketch.update(Context({.device = GetParam(), .gpu_memory_limit = 1 << 20}), values_of(values));
  EXPECT_TRUE(sketch == of(resident(values, Type::float64)));
}

TEST(SavedSketch, TheFirstFormatStillOpens) {
  const QuantileSketch sketch = QuantileSketch::from_json(
      R"({"attributes":[{"key":"wiremill.nans","value":{"intValue":"2"}}],"count":"4","max":1.02,"min":-2.0,
          "negative":{"bucketCounts":["1"],"offset":63},"positive":{"bucketCounts":["1","0","1"],"offset":-1},
          "scale":6,"zeroCount":"1"})");
  QuantileSketch expected;
  expected.update(Context(),
                  values_of(std::vector<double>{-2, 0, 1, 1.02, Limits::quiet_NaN(), Limits::quiet_NaN()}));
  EXPECT_EQ(sketch.histogram(), expected.histogram());
}

TEST(SavedSketch, OtherWritersScalesAndOmissionsAreTaken) {
  QuantileSketch fine = QuantileSketch::from_json(
      R"({"scale":20,"count":3,"positive":{"offset":1048576,"bucketCounts":[1,2]}})");
  EXPECT_THAT(fine.histogram().buckets, ElementsAre(Bucket{1, 1024, 3}));
  EXPECT_NEAR(fine.histogram().min, 2, 2 * fine.relative_error());
  fine.merge(QuantileSketch::from_json(
      R"({"scale":-1,"count":"1","min":5,"max":5,"positive":{"offset":1,"bucketCounts":["1"]}})"));
  fine.update(Context(), values_of(std::vector{17.0}));
  EXPECT_THAT(fine.histogram().buckets, ElementsAre(Bucket{1, 0, 3}, Bucket{1, 1, 1}, Bucket{1, 2, 1}));
  EXPECT_NEAR(fine.relative_error(), 0.6, 1e-5);
}

TEST(SavedSketch, WhatCannotBeRightIsRefused) {
  const std::map<std::string, std::string> cases{
      {R"({"scale":6,"count":"2")", "cut or malformed"},
      {R"([1])", "should be in an object"},
      {R"({"value":1})", "no count"},
      {R"({"scale":21})", "'scale' cannot be 21"},
      {R"({"count":"-1"})", "'count' cannot be -1"},
      {R"({"count":"2","zeroCount":"1"})", "not the sum"},
      {R"({"count":"1","zeroCount":"1","zeroThreshold":0.1})", "zeroThreshold"},
      {R"({"count":"1","positive":{"offset":2000000000,"bucketCounts":[1]}})", "beyond the range"},
      {R"({"count":"1","negative":{"offset":-2000000000,"bucketCounts":[1]}})", "beyond the range"},
      {R"({"count":"1","min":9,"max":9,"positive":{"bucketCounts":[1]}})", "'min' contradicts"},
      {R"({"count":"0","positive":{"bucketCounts":["18446744073709551615","1"]}})", "2^64"}};
  for (const auto& item : cases)
    EXPECT_THAT([&] { QuantileSketch::from_json(item.first); },
                ThrowsMessage<FormatError>(HasSubstr(item.second)));
}

}  // namespace
}  // namespace wiremill::test
