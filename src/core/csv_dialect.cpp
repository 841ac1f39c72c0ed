#include "core/csv_dialect.hpp"

#include <algorithm>
#include <functional>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "core/csv.hpp"
#include "core/number_text.hpp"

namespace wiremill {
namespace {

/// A record that is not empty, with counts of its cells.
struct Record {
  std::size_t index = 0;
  std::size_t width = 0;
  std::size_t known = 0;
  std::size_t numbers = 0;
  std::size_t nulls = 0;

  [[nodiscard]] bool is_all_numbers() const { return numbers == width; }
  [[nodiscard]] bool is_all_words() const { return numbers + nulls == 0; }
};

/// The first records, as one separator divides them.
struct Sample {
  Sample(std::string_view start, bool is_all, char separator, const KnownName& is_known)
      : separator(separator) {
    constexpr std::size_t most_records = 100;
    const auto reader = csv_format(separator)(start, is_all);
    for (std::size_t index = 0; records.size() < most_records && reader->skim(); ++index) {
      Record record{.index = index, .width = reader->width()};
      if (record.width == 0) continue;
      for (const std::string_view untrimmed : reader->cells().first(record.width)) {
        const std::string_view cell = trimmed_quickly(untrimmed);
        record.known += is_known && is_known(cell) ? 1 : 0;
        record.numbers += is_number_text(cell) ? 1 : 0;
        record.nulls += is_null_text(cell) ? 1 : 0;
      }
      records.push_back(record);
    }
  }

  [[nodiscard]] std::size_t count_of_width(std::size_t width) const {
    return std::ranges::count(records, width, &Record::width);
  }

  /// Of those that are as common, the widest.
  [[nodiscard]] std::size_t usual_width() const {
    return std::ranges::max(
               records, {},
               [&](const Record& record) { return std::pair(count_of_width(record.width), record.width); })
        .width;
  }

  char separator;
  std::vector<Record> records;
};

/// Keeps the first of the dialects with the highest score.
template <class... Criteria>
struct Best {
  void offer(const Sample& sample, const Record& header, std::tuple<Criteria...> offered) {
    if (dialect && offered <= score) return;
    score = std::move(offered);
    dialect = {.separator = sample.separator, .header_index = header.index};
  }

  std::optional<CsvDialect> dialect;
  std::tuple<Criteria...> score;
};

std::optional<CsvDialect> by_known_names(std::span<const Sample> samples) {
  Best<std::size_t, bool, std::size_t> best;
  for (const Sample& sample : samples) {
    for (const Record& record : sample.records) {
      if (record.known != 0)
        best.offer(sample, record, {record.known, record.width > 1, sample.count_of_width(record.width)});
    }
  }
  return best.dialect;
}

/// Lines such as 1,5 are two columns only if that makes as many rows complete as a decimal comma does.
std::optional<CsvDialect> without_header(std::span<const Sample> samples) {
  Best<std::size_t, std::size_t, bool> best;
  for (const Sample& sample : samples) {
    if (sample.records.empty() || !sample.records.front().is_all_numbers()) continue;
    const Record& first = sample.records.front();
    const std::size_t alike = std::ranges::count_if(sample.records, [&](const Record& record) {
      return record.width == first.width && record.numbers + record.nulls == record.width;
    });
    // In a single column, a later comma had better stay in its cell.
    best.offer(sample, first, {alike, first.width, sample.separator != ','});
  }
  if (best.dialect) best.dialect->has_header = false;
  return best.dialect;
}

const Record& likely_header(const Sample& sample, std::size_t width) {
  const std::vector<Record>& records = sample.records;
  auto header = std::ranges::find_if(records, [&](const Record& record) { return record.width >= width; });
  // Above rows with numbers, the last row of words is the header, unless an earlier one fits as well.
  const auto data = std::find_if_not(header, records.end(), std::mem_fn(&Record::is_all_words));
  const auto with_numbers =
      std::count_if(data, records.end(), [](const Record& record) { return record.numbers != 0; });
  if (with_numbers == 0 || 2 * with_numbers < records.end() - data) return *header;
  while (header + 1 < data && (width == 1 || header->width != width)) ++header;
  return *header;
}

std::optional<CsvDialect> by_shape(std::span<const Sample> samples) {
  Best<bool, bool, std::size_t> best;
  for (const Sample& sample : samples) {
    if (sample.records.empty()) continue;
    const std::size_t width = sample.usual_width();
    const Record& header = likely_header(sample, width);
    const std::size_t fitting = std::ranges::count_if(sample.records, [&](const Record& record) {
      return record.index >= header.index && record.width <= header.width;
    });
    best.offer(sample, header, {!header.is_all_numbers(), header.width > 1, fitting});
  }
  return best.dialect;
}

}  // namespace

CsvDialect find_csv_dialect(std::string_view start, bool is_all, const KnownName& is_known) {
  std::vector<Sample> samples;
  for (const char separator : {',', ';', '\t', '|', blank_separator})
    samples.emplace_back(start, is_all, separator, is_known);
  const auto delimited = std::span(samples).first(samples.size() - 1);
  if (const auto dialect = by_known_names(delimited)) return *dialect;
  if (const auto dialect = without_header(samples)) return *dialect;
  return by_shape(delimited).value_or(CsvDialect{});
}

}  // namespace wiremill
