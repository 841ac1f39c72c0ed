// The public calls on values that the caller holds.
#include <fmt/format.h>

#include "core/device_choice.hpp"
#include "core/placement.hpp"
#include "core/text.hpp"
#include "quantile/answers.hpp"
#include "quantile/histogram.hpp"
#include "quantile/otlp.hpp"

#ifdef WIREMILL_WITH_CUDA
#include "core/cuda/runtime.hpp"
#endif

namespace wiremill {
namespace {

using namespace quantile;

constexpr std::size_t extraction_bytes = std::size_t{1} << 30;

Type type_of(std::span<const Values> parts) {
  for (const Values& part : parts) {
    if (!is_number(part.type) && !is_time(part.type))
      throw UsageError(fmt::format("quantiles are of numbers or times, not of {}", name_of(part.type)));
    if (part.type != parts[0].type || part.device != parts[0].device)
      throw UsageError("the parts differ in their type or their device");
    if (part.device == Device::gpu && part.column.validity != nullptr)
      throw UsageError("values on the GPU cannot have nulls; to_matrix turns them into NaN");
  }
  return parts.empty() ? Type::float64 : parts[0].type;
}

/// Values in host memory, with `passes` over them on the CPU against one copy to the GPU.
double seconds_saved_by_gpu(unsigned threads, double bytes, int passes) {
  // Measured on an H200 host.
  constexpr double thread_bytes_per_pass_second = 3e9;
  constexpr double thread_bytes_per_copy_second = 5e9;
  constexpr double bus_bytes_per_second = 45e9;
  return bytes * passes / (threads * thread_bytes_per_pass_second) -
         bytes / smaller(threads * thread_bytes_per_copy_second, bus_bytes_per_second);
}

/// Chooses the device for some values, and brings them to the host if that is the CPU.
struct Job {
  Job(const Context& context, std::span<const Values> parts, int passes, const std::stop_token& cancel) {
    double bytes = 0;
    for (const Values& part : parts) bytes += static_cast<double>(part.count * width_of(part.type));
    const bool is_on_gpu = !parts.empty() && parts[0].device == Device::gpu;
    const Device asked = context.options().device;
#ifdef WIREMILL_WITH_CUDA
    if (is_on_gpu) current.emplace();
#endif
    if (is_on_gpu) wait_for_gpu_input();
    device = is_on_gpu && asked != Device::cpu
                 ? Device::gpu
                 : choose_device(asked, seconds_saved_by_gpu(context.threads(), bytes, passes)).device;
    for (const Values& part : parts)
      pieces.push_back(piece_of(is_on_gpu && device == Device::cpu ? fetched(context, part) : part));
    backend = make_backend(
        device, {.resources = context.resources(), .stop = cancel, .memory_bytes = extraction_bytes});
  }

  Values fetched(const Context& context, Values part) {
    part.device = Device::cpu;
    if (part.count == 0) return part;
    const auto width = static_cast<std::ptrdiff_t>(width_of(part.type));
    const std::ptrdiff_t reach = static_cast<std::ptrdiff_t>(part.count - 1) * part.stride * width;
    const auto lowest = smaller<std::ptrdiff_t>(reach, 0);
    copies.push_back(copy_to(Device::cpu, context.resources(),
                             static_cast<const std::byte*>(part.column.values) + lowest,
                             std::abs(reach) + width));
    part.column.values = copies.back().get() - lowest;
    return part;
  }

#ifdef WIREMILL_WITH_CUDA
  std::optional<cuda::OnFirstGpu> current;
#endif
  Device device;
  std::vector<Block> copies;
  std::vector<Piece> pieces;
  std::unique_ptr<Backend> backend;
};

template <class T>
Values contiguous(std::span<const T> numbers, Type type) {
  return {.column = {.values = numbers.data()}, .type = type, .count = numbers.size()};
}

}  // namespace

Values values_of(std::span<const float> numbers) { return contiguous(numbers, Type::float32); }
Values values_of(std::span<const double> numbers) { return contiguous(numbers, Type::float64); }
Values values_of(std::span<const std::int64_t> numbers) { return contiguous(numbers, Type::int64); }

Values values_of(const Table& table, std::string_view column) {
  const std::size_t index = table.index_of(column);
  const Field& field = table.schema()[index];
  return {.column = table.column(index),
          .type = field.type,
          .count = table.rows() * larger(field.list_size, 1U),
          .device = table.device()};
}

ValueCounts& ValueCounts::operator+=(const ValueCounts& other) {
  finite += other.finite;
  nulls += other.nulls;
  nans += other.nans;
  infinities += other.infinities;
  return *this;
}

Interpolation parse_interpolation(std::string_view name) {
  if (lower_case(name) == "none") return Interpolation::none;
  if (lower_case(name) == "linear") return Interpolation::linear;
  throw UsageError(fmt::format("unknown interpolation '{}': use none or linear", name));
}

ExactQuantiles exact_quantiles(const Context& context, std::span<const Values> parts,
                               std::span<const Quantile> quantiles, Interpolation interpolation,
                               const std::stop_token& cancel) {
  const Type type = type_of(parts);
  const Job job(context, parts, 2, cancel);
  ExactQuantiles result{.values = std::vector<Number>(quantiles.size()), .device = job.device};
  result.counts = Answerer(quantiles, interpolation, type)
                      .answer(*job.backend, Series(job.pieces, working_type(type)), result.values);
  return result;
}

QuantileSketch::QuantileSketch(double relative_error) : histogram_{.scale = scale_for(relative_error)} {}

QuantileSketch QuantileSketch::from_json(std::string_view text) {
  QuantileSketch sketch;
  sketch.histogram_ = read_data_point(text);
  return sketch;
}

Device QuantileSketch::update(const Context& context, std::span<const Values> parts,
                              const std::stop_token& cancel) {
  const Type type = type_of(parts);
  if (is_time(type)) throw UsageError("a sketch cannot hold times: its relative error would be months");
  const Job job(context, parts, 1, cancel);
  quantile::merge(histogram_,
                  count_series(*job.backend, Series(job.pieces, real_type(type)), histogram_.scale));
  return job.device;
}

void QuantileSketch::merge(const QuantileSketch& other) {
  quantile::merge(histogram_, Histogram(other.histogram_));
}

std::optional<Estimate> QuantileSketch::quantile(Quantile quantile) const {
  return estimate(histogram_, quantile);
}

double QuantileSketch::relative_error() const { return relative_error_at(histogram_.scale); }

std::string QuantileSketch::to_json() const { return write_data_point(histogram_); }

}  // namespace wiremill
