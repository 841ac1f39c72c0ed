#include <gmock/gmock.h>

#include "quantile/answers.hpp"
#include "quantile/samples.hpp"

namespace wiremill::test {
namespace {

using testing::ElementsAre;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

std::vector<Quantile> some_quantiles() {
  return {0.5, 0.0, 1e-4, 0.07, 0.25, 0.69, 0.7, 0.71, 0.99, 0.9999, 1.0, 0.5};
}

template <class T>
std::vector<Number> by_sorting(std::vector<T> values, const std::vector<Quantile>& quantiles) {
  std::ranges::sort(values);
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double,
                                  std::conditional_t<std::is_same_v<T, u64>, u64, i64>>;
  std::vector<Number> answers;
  answers.reserve(quantiles.size());
  for (const Quantile& quantile : quantiles)
    answers.emplace_back(Wide{values[quantile.rank(values.size()) - 1]});
  return answers;
}

TEST(Fraction, IsTheDecimalThatWasTyped) {
  for (u64 percent = 1; percent <= 100; ++percent)
    EXPECT_EQ(Quantile(static_cast<double>(percent) / 100).rank(100), percent);
  EXPECT_EQ(Quantile("0.0700000000000000001").rank(100), 8U);
  EXPECT_EQ(Quantile(" 7E-2 ").rank(100), 7U);
  EXPECT_EQ(Quantile("100e-2").rank(9), 9U);
  EXPECT_EQ(Quantile("-0").rank(9), 1U);
  EXPECT_EQ(Quantile(1e-300).rank(~u64{0}), 1U);
  EXPECT_EQ(Quantile(".5").rank(~u64{0}), u64{1} << 63);
  for (const char* bad :
       {"", "1.0000000000000000001", "1.000000000000000001", "99", "-0.1", "nan", "0.5x", "0,5"})
    EXPECT_THROW(std::ignore = Quantile(bad), UsageError) << bad;
}

class Exact : public WithValues {
 protected:
  ExactQuantiles of(const Values& values, const std::vector<Quantile>& quantiles,
                    Interpolation how = Interpolation::none) {
    return exact_quantiles(context, {&values, 1}, quantiles, how);
  }

  template <class T>
  void check(const std::vector<T>& values, Type type,
             const std::vector<Quantile>& quantiles = some_quantiles()) {
    const std::vector<Number> expected = by_sorting(values, quantiles);
    EXPECT_EQ(of(resident(values, type), quantiles).values, expected) << name_of(type);
    const Values on_host{.column = {.values = values.data()}, .type = type, .count = values.size()};
    EXPECT_EQ(of(on_host, quantiles).values, expected) << name_of(type);
  }
};
RUN_ON_EACH_DEVICE(Exact);

TEST_P(Exact, OneValueIsEveryQuantile) {
  EXPECT_THAT(of(values_of(std::vector{123.0}), {0.0, 0.9, 1.0}).values, ElementsAre(123.0, 123.0, 123.0));
}

TEST_P(Exact, NanAndInfinitiesAreCountedApart) {
  const ExactQuantiles found =
      of(values_of(std::vector{2.0, 4.0, 1.0, nan, infinity, -infinity}), {0.0, 0.5, 1.0});
  EXPECT_THAT(found.values, ElementsAre(1.0, 2.0, 4.0));
  EXPECT_EQ(found.counts, (ValueCounts{.finite = 3, .nans = 1, .infinities = 2}));
  EXPECT_EQ(found.device, GetParam());
}

TEST_P(Exact, WithoutFiniteValuesTheAnswerIsNull) {
  EXPECT_THAT(of(values_of(std::vector<double>()), {0.5}).values, ElementsAre(Number()));
  EXPECT_THAT(of(values_of(std::vector{nan, infinity}), {0.5}).values, ElementsAre(Number()));
}

TEST_P(Exact, AgreesWithSortingOnEveryShape) {
  for (const std::size_t count : {7, 1500, 70'001}) {
    for (const auto& [name, values] : shapes(count, count)) {
      SCOPED_TRACE(name);
      check(values, Type::float64);
      check(as<float>(values), Type::float32);
      check(as<i64>(values), Type::int64);
    }
  }
}

TEST_P(Exact, KeepsEveryBitOfEveryType) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (auto type = Type::int8; is_number(type); type = static_cast<Type>(static_cast<int>(type) + 1)) {
    visit_number(type, [&]<class T>(T) {
      std::vector<T> values{std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max()};
      while (values.size() < 20'000) {
        const u64 bits = random();
        T value;
        std::memcpy(&value, &bits, sizeof value);
        if (std::isfinite(value)) values.push_back(value);
      }
      check(values, type);
    });
  }
  std::vector<i64> times(50'000);
  for (i64& time : times) time = t0 + static_cast<i64>(random() % 100'000);
  check(times, Type::timestamp);
}

TEST_P(Exact, AnswersAThousandQuantiles) {
  std::vector<Quantile> all;
  for (int step = 0; step <= 1000; ++step) all.emplace_back(step / 1000.0);
  for (const auto& [name, values] : shapes(30'000, 2)) check(as<float>(values), Type::float32, all);
}

TEST_P(Exact, ReadsStridesPartsAndNulls) {
  const std::vector<float> values = as<float>(shapes(90'000, 3)["both signs"]);
  std::vector<float> expected;
  Values backwards = resident(values, Type::float32);
  Values odd_start = backwards;
  backwards.column.values = static_cast<const float*>(backwards.column.values) + 89'999;
  backwards.stride = -3;
  backwards.count = 30'000;
  for (int at = 89'999; at >= 0; at -= 3) expected.push_back(values[at]);
  odd_start.column.values = static_cast<const float*>(odd_start.column.values) + 1;
  odd_start.count = 50'000;
  expected.insert(expected.end(), values.begin() + 1, values.begin() + 50'001);
  for (const Device device : {GetParam(), Device::cpu}) {
    EXPECT_EQ(exact_quantiles(Context({.device = device}), std::array{backwards, odd_start}, some_quantiles())
                  .values,
              by_sorting(expected, some_quantiles()));
  }

  std::vector<u8> validity(values.size() / 8 + 1);
  for (std::size_t at = 0; at < validity.size(); ++at) validity[at] = at < 5000 ? 0 : at * 37;
  Values holed = values_of(values);
  holed.column.validity = validity.data();
  holed.column.first_bit = 3;
  expected.clear();
  for (std::size_t row = 0; row < values.size(); ++row) {
    if (holed.column.has_value(row)) expected.push_back(values[row]);
  }
  const ExactQuantiles found = of(holed, some_quantiles());
  EXPECT_EQ(found.values, by_sorting(expected, some_quantiles()));
  EXPECT_EQ(found.counts.nulls, values.size() - expected.size());
}

TEST_P(Exact, Interpolates) {
  const auto linear = [&](const Values& values, double q) {
    return of(values, {q}, Interpolation::linear).values[0];
  };
  EXPECT_EQ(linear(values_of(std::vector<i64>{4, 1, 2, 3}), 0.5), Number(2.5));
  EXPECT_EQ(linear(values_of(std::vector{-1.7e308, 1.7e308}), 0.5), Number(0.0));
  EXPECT_EQ(linear(values_of(std::vector{10.0, 20.0, 30.0}), 1), Number(30.0));
  const std::vector<i64> times{t0 + 1, t0 + 5};
  EXPECT_EQ(linear(resident(times, Type::timestamp), 0.25), Number(t0 + 2));
}

TEST_P(Exact, MakesMorePassesInLessMemory) {
  using namespace quantile;
  const Context tight({.device = GetParam(), .threads = 2, .gpu_memory_limit = 40'000});
  const auto backend =
      make_backend(GetParam(), {.resources = tight.resources(), .stop = {}, .memory_bytes = 2000});
  const std::vector<Quantile> quantiles = some_quantiles();
  for (const auto& [name, values] : shapes(150'000, 4)) {
    const Piece piece{.values = values_of(values)};
    std::vector<Number> answers(quantiles.size());
    Answerer(quantiles, Interpolation::none, Type::float64)
        .answer(*backend, Series({&piece, 1}, Type::float64), answers);
    EXPECT_EQ(answers, by_sorting(values, quantiles)) << name;
  }
}

TEST_P(Exact, SelectsAgainWithinAFullBin) {
  std::vector<i64> values(200'000);
  for (std::size_t at = 0; at < values.size(); ++at)
    values[at] = at % 50 == 0 ? -t0 : t0 + static_cast<i64>(at * 7919 % 150'001);
  check(values, Type::int64);
}

}  // namespace
}  // namespace wiremill::test
