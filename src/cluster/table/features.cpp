#include "cluster/table/features.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <numbers>
#include <regex>

#include "core/column_names.hpp"
#include "core/text.hpp"
#include "core/vectors.hpp"

namespace wiremill::cluster {
namespace {

constexpr std::size_t tile_rows = 256;
constexpr double undefined = std::numeric_limits<double>::quiet_NaN();

/// In lower case, with an underscore between its words.
std::string in_words(std::string_view name) {
  std::string words;
  for (char previous = 0; const char character : name) {
    const auto is = [](int (*test)(int), char tested) { return test(static_cast<u8>(tested)) != 0; };
    const bool is_word = is(std::isalnum, character) || static_cast<u8>(character) >= 0x80;
    const bool starts_word =
        !is(std::isalnum, previous) || (is(std::islower, previous) && is(std::isupper, character));
    if (is_word && starts_word && !words.empty()) words += '_';
    if (is_word) words += character;
    previous = character;
  }
  return lower_case(words);
}

bool measures_something(std::string_view name) {
  static const std::regex unmeasured(
      "|unnamed_0|index(_level_\\d+)?|cluster|distance|interface|ip_version|icmp_(type|code)|[sl]?time|ts|"
      "date|start|end"
      "|(.*_)?((s|d|ds|src|dst)?(port|addr|ip)|address|mac|oui|id|label|vlan|(orig|resp)_p)(_(src|dst))?"
      "|(.*_)?(proto|protocol|epoch|timestamp|(first|last)_seen|flow_(start|end))(_.*)?"
      "|(.*_)?(start|end|first|last)(_packet)?_time");
  constexpr std::size_t longest_judged = 100;
  const std::string words = in_words(name);
  return words.size() > longest_judged || words.find("_per_") != std::string::npos ||
         !std::regex_match(words, unmeasured);
}

/// sign(x) ln(1 + |x|) to the last few bits. The C library's has no vector form, and may differ between
/// machines.
inline double signed_logarithm(double value) {
  const double size = std::abs(value);
  const double sum = 1 + size;
  // sum = mantissa 2^exponent, with the mantissa from the root of a half to the root of two.
  const u64 exponent_bits = (std::bit_cast<u64>(sum) - std::bit_cast<u64>(std::numbers::sqrt2 / 2)) >> 52;
  const auto mantissa = std::bit_cast<double>(std::bit_cast<u64>(sum) - (exponent_bits << 52));
  const double exponent = std::bit_cast<double>(exponent_bits | std::bit_cast<u64>(0x1p52)) - 0x1p52;
  const double ratio = (mantissa - 1) / (mantissa + 1);
  double series = 0;
#pragma GCC unroll 11
  for (int odd = 21; odd > 0; odd -= 2) series = series * (ratio * ratio) + 2.0 / odd;
  return std::copysign(exponent * std::numbers::ln2 + ratio * series + (size - (sum - 1)) / sum, value);
}

std::string place_of_row(const Rows& rows, std::size_t row) {
  return fmt::format("{}{}row {}", rows.file, rows.file.empty() ? "" : ": ", rows.source.row_number(row));
}

void copy_numbers(const Column& column, Type type, std::size_t first, std::span<double> out) {
  visit_number(type, [&]<class T>(T) { std::copy_n(&column.at<T>(first), out.size(), out.begin()); });
  for (std::size_t row = 0; column.validity != nullptr && row < out.size(); ++row)
    out[row] = std::array{undefined, out[row]}[column.has_value(first + row) ? 1 : 0];
}

}  // namespace

std::vector<std::size_t> find_features(const Schema& schema, const std::vector<std::string>& names) {
  std::vector<std::size_t> places;
  for (const std::string& name : names) {
    const std::size_t place = find_column(schema, name);
    const Field& field = schema[place];
    if ((!is_number(field.type) && field.type != Type::text) || field.list_size != 0)
      throw UsageError(fmt::format("column '{}' is {}, not a number", name,
                                   field.list_size != 0 ? "a list" : name_of(field.type)));
    if (std::ranges::count(places, place) != 0)
      throw UsageError(fmt::format("column '{}' is named twice", name));
    places.push_back(place);
  }
  return places;
}

std::vector<std::size_t> usual_features(const Table& first, std::vector<std::string>& doubtful) {
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < first.schema().size(); ++place) {
    const Field& field = first.schema()[place];
    const bool has_numbers = field.type == Type::text
                                 ? kind_of_cells(first.column(place), first.rows()) <= CellKind::number
                                 : is_number(field.type) && field.list_size == 0;
    // CICFlowMeter writes one column twice.
    const bool is_repeat = index_of(first.schema(), field.name) != place;
    if (is_repeat || !measures_something(field.name)) continue;
    if (has_numbers) places.push_back(place);
    if (!has_numbers && field.type == Type::text && has_a_number(first.column(place), first.rows()))
      doubtful.push_back(field.name);
  }
  return places;
}

FeatureReader::FeatureReader(const Table& first, std::vector<std::size_t> places, bool takes_logarithm,
                             const std::string& decimal)
    : places_(std::move(places)),
      takes_logarithm_(takes_logarithm),
      cells_(first, places_, {}, decimal, ""),
      trust_(places_.size()) {}

void FeatureReader::doubt_empty_columns(const Table& first) {
  for (std::size_t feature = 0; const std::size_t place : places_) {
    const bool is_empty = first.schema()[place].type == Type::text &&
                          kind_of_cells(first.column(place), first.rows()) == CellKind::empty;
    trust_[feature++] = is_empty ? Trust::doubted : Trust::given;
  }
}

void FeatureReader::read_column(const Rows& rows, std::size_t feature, std::size_t first,
                                std::span<double> out) const {
  const std::size_t place = places_[feature];
  const Field& field = rows.table.schema()[place];
  Column column = rows.table.column(place);
  if (field.type != Type::text) {
    copy_numbers(column, field.type, first, out);
    return;
  }
  column.offsets += first;
  if (column.validity != nullptr) column.validity += (column.first_bit + first) / 8;
  column.first_bit = (column.first_bit + first) % 8;
  try {
    const TypedCells typed = cells_.numbers(column, out.size());
    copy_numbers(typed.column, typed.type, 0, out);
  } catch (const BadCell& cell) {
    if (trust_[feature] != Trust::given) {
      trust_[feature] = Trust::lost;
      return;
    }
    throw FormatError(
        fmt::format("{}, column '{}': {}", place_of_row(rows, first + cell.row), field.name, cell.what()));
  }
}

void FeatureReader::read(ThreadPool& pool, const Rows& rows, std::size_t rows_before,
                         const std::function<double*(std::size_t)>& place_of) const {
  require_on_host(rows.table);
  const std::size_t skipped = rows_before % tile_rows;
  pool.for_each(divide_up(skipped + rows.table.rows(), tile_rows), [&](std::size_t tile, unsigned) {
    const std::size_t first = larger(tile * tile_rows, skipped) - skipped;
    const std::size_t count = smaller((tile + 1) * tile_rows - skipped, rows.table.rows()) - first;
    double* const out = place_of(first);
    alignas(64) std::array<double, tile_rows> values{};
    for (std::size_t feature = 0; feature < places_.size(); ++feature) {
      read_column(rows, feature, first, std::span(values).first(count));
      with_widest_vectors([&] {
        if (takes_logarithm_)
          std::ranges::transform(values, values.begin(),
                                 [](double value) { return signed_logarithm(value); });
        for (double& value : values) value = std::isfinite(value) ? value : undefined;
      });
      for (std::size_t row = 0; row < count; ++row) out[row * places_.size() + feature] = values[row];
    }
  });
}

void read_weights(const FeatureReader& column, ThreadPool& pool, const Rows& rows,
                  std::span<double> weights) {
  column.read(pool, rows, 0, [&](std::size_t row) { return &weights[row]; });
  const auto bad = std::ranges::find_if(weights, [](double weight) { return !(weight >= 0); });
  if (bad != weights.end())
    throw FormatError(place_of_row(rows, bad - weights.begin()) + ": the weight is missing or negative");
}

void scale_rows(const ClusterModel& model, std::span<const std::size_t> places, std::span<const double> rows,
                std::size_t width, std::byte* out) {
  // A flow that is farther out than this is no more of an outlier for it, and a float still holds its square.
  constexpr double farthest = 1e18;
  const std::size_t count = places.size();
  std::vector<double> means(count);
  std::vector<double> factors(count);
  for (std::size_t at = 0; at < count; ++at)
    std::tie(means[at], factors[at]) = std::pair(model.features[at].mean, 1 / model.features[at].deviation);
  visit_real(scaled_type(model.scale), [&]<class T>(T) {
    with_widest_vectors([&] {
      for (std::size_t row = 0; row < rows.size() / width; ++row) {
        T* const scaled = reinterpret_cast<T*>(out) + row * count;
        WIREMILL_INDEPENDENT
        for (std::size_t at = 0; at < count; ++at) {
          const double given = rows[row * width + places[at]];
          const double value = std::isnan(given) ? means[at] : given;
          scaled[at] =
              static_cast<T>(std::is_same_v<T, double>
                                 ? value
                                 : larger(-farthest, smaller((value - means[at]) * factors[at], farthest)));
        }
      }
    });
  });
}

double in_original_units(Scale scale, double value) {
  return scale == Scale::log ? std::copysign(std::expm1(std::abs(value)), value) : value;
}

}  // namespace wiremill::cluster
