// Times the C++ calls on a file of float32 values, and HdrHistogram if it was found. Prints JSON for the
// caller to check: the median seconds and the answers of each case. usage: quantile-bench FILE
#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <nlohmann/json.hpp>
#include <vector>

#include "wiremill/devices.hpp"
#include "wiremill/matrix.hpp"
#include "wiremill/quantile.hpp"

#ifdef WITH_HDR_HISTOGRAM
#include <hdr/hdr_histogram.h>
#endif

namespace {

using namespace wiremill;

constexpr std::array fractions{0.5, 0.9, 0.99};

nlohmann::json measure(std::size_t count, const std::function<std::vector<double>()>& work) {
  const std::vector<double> answers = work();
  std::array<double, 5> seconds{};
  for (double& taken : seconds) {
    const auto start = std::chrono::steady_clock::now();
    work();
    taken = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(seconds);
  return {{"count", count}, {"seconds", seconds[seconds.size() / 2]}, {"answers", answers}};
}

nlohmann::json measure_both(const Context& context, const Values& values) {
  const std::vector<Quantile> quantiles(fractions.begin(), fractions.end());
  const auto sketched = [&] {
    QuantileSketch sketch;
    sketch.update(context, values);
    std::vector<double> answers(quantiles.size());
    std::ranges::transform(quantiles, answers.begin(),
                           [&](Quantile q) { return sketch.quantile(q).value().value; });
    return answers;
  };
  const auto exact = [&] {
    std::vector<double> answers(quantiles.size());
    std::ranges::transform(exact_quantiles(context, {&values, 1}, quantiles).values, answers.begin(),
                           [](const Number& number) { return std::get<double>(number); });
    return answers;
  };
  return {{"sketch", measure(values.count, sketched)}, {"exact", measure(values.count, exact)}};
}

#ifdef WITH_HDR_HISTOGRAM
/// It takes integers, so the values are counted in millionths, with two significant digits.
std::vector<double> with_hdr_histogram(std::span<const float> values) {
  constexpr float unit = 1e6;
  hdr_histogram* histogram = nullptr;
  if (hdr_init(1, INT64_MAX / 2, 2, &histogram) != 0) throw std::bad_alloc();
  for (const float value : values) hdr_record_value(histogram, static_cast<std::int64_t>(value * unit));
  std::vector<double> answers(fractions.size());
  std::ranges::transform(fractions, answers.begin(), [&](double q) {
    return static_cast<double>(hdr_value_at_percentile(histogram, 100 * q)) / unit;
  });
  hdr_close(histogram);
  return answers;
}
#endif

void run(const std::filesystem::path& path, std::size_t one_core_values) {
  std::vector<float> values(file_size(path) / sizeof(float));
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(values.data()),
            static_cast<std::streamsize>(values.size() * sizeof(float)));
  const auto part = std::span(values).first(std::min(values.size(), one_core_values));
  nlohmann::json report;
  report["one core"] = measure_both(Context({.device = Device::cpu, .threads = 1}), values_of(part));
  report["all cores"] = measure_both(Context({.device = Device::cpu}), values_of(values));
#ifdef WITH_HDR_HISTOGRAM
  report["HdrHistogram"]["sketch"] = measure(part.size(), [&] { return with_hdr_histogram(part); });
#endif
  if (gpu_status().usable) {
    const Context gpu({.device = Device::gpu});
    report["GPU, from the host"] = measure_both(gpu, values_of(values));
    const Matrix copy =
        to_matrix(gpu, {.data = values.data(), .rows = values.size(), .columns = 1, .row_stride = 1});
    report["GPU"] = measure_both(
        gpu,
        {.column = {.values = copy.data}, .type = Type::float32, .count = copy.rows, .device = Device::gpu});
  }
  std::cout << report << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::invalid_argument("usage: quantile-bench FILE ONE_CORE_VALUES");
    run(argv[1], std::stoul(argv[2]));
  } catch (const std::exception& error) {
    std::cerr << "quantile-bench: " << error.what() << '\n';
    return 1;
  }
}
