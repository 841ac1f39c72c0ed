// Values of many shapes, and putting them where a device reads them.
#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "core/placement.hpp"
#include "support/flow_run.hpp"
#include "wiremill/error.hpp"
#include "wiremill/quantile.hpp"

namespace wiremill::test {

/// Name to values, all within the range of a float.
inline std::map<std::string, std::vector<double>> shapes(std::size_t count, u64 seed) {
  std::mt19937_64 random(seed);
  const auto uniform = [&] { return std::generate_canonical<double, 53>(random); };
  const std::map<std::string, std::function<double(double place)>> recipes{
      {"uniform", [&](double) { return 1000 * uniform(); }},
      {"heavy tail", [&](double) { return std::pow(1e-6 + uniform(), -1.5); }},
      {"both signs", [&](double) { return 300 * (uniform() + uniform() - 1); }},
      {"constant", [](double) { return 1500.0; }},
      {"rising", [](double place) { return place; }},
      {"falling", [](double place) { return 1e9 / (1 + place); }},
      {"mostly zero", [&](double) { return uniform() < 0.7 ? 0 : 50 * uniform(); }},
      {"few values", [&](double) { return std::floor(5 * uniform()) * 360.5; }},
      {"narrow with outliers",
       [&](double) { return uniform() < 0.01 ? 1e15 * uniform() : 1e6 + uniform(); }}};
  std::map<std::string, std::vector<double>> all;
  for (const auto& [name, recipe] : recipes) {
    for (std::size_t place = 0; place < count; ++place)
      all[name].push_back(recipe(static_cast<double>(place)));
  }
  return all;
}

template <class T>
std::vector<T> as(const std::vector<double>& values) {
  std::vector<T> converted;
  converted.reserve(values.size());
  for (const double value : values) converted.push_back(static_cast<T>(value));
  return converted;
}

class WithValues : public OnEachDevice {
 protected:
  /// A copy of values in the memory of the test's device.
  template <class T>
  Values resident(const std::vector<T>& numbers, Type type) {
    Values values{
        .column = {.values = numbers.data()}, .type = type, .count = numbers.size(), .device = GetParam()};
    if (GetParam() == Device::gpu) {
      copies_.push_back(
          copy_to(Device::gpu, context.resources(), numbers.data(), numbers.size() * sizeof(T)));
      values.column.values = copies_.back().get();
    }
    return values;
  }

  Context context{{.device = GetParam(), .threads = 3}};

 private:
  std::vector<Block> copies_;
};

}  // namespace wiremill::test
