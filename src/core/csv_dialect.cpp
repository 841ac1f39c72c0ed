#include "core/csv_dialect.hpp"

#include <algorithm>
#include <functional>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "core/cells.hpp"
#include "core/csv.hpp"

namespace wiremill {
namespace {

enum class Kind : u8 { null, number, time, address, word };

Kind kind_of(std::string_view cell) {
  if (is_address_text(cell)) return Kind::address;
  if (is_null_text(cell)) return Kind::null;
  const CellKind kind = kind_of_cell(cell);
  if (kind == CellKind::number) return Kind::number;
  return kind == CellKind::time ? Kind::time : Kind::word;
}

/// A record that is not empty, with what its cells hold.
struct Record {
  std::size_t index = 0;
  std::size_t width = 0;
  std::size_t known = 0;
  std::vector<Kind> kinds;
  bool starts_empty = false;

  [[nodiscard]] std::size_t count(Kind kind) const { return std::ranges::count(kinds, kind); }
  [[nodiscard]] bool has(Kind kind) const { return count(kind) != 0; }
  [[nodiscard]] bool is_all_numbers() const { return count(Kind::number) == width; }
  [[nodiscard]] bool is_all_words() const {
    return std::ranges::none_of(std::span(kinds).first(width),
                                [](Kind kind) { return kind == Kind::number || kind == Kind::null; });
  }

  /// A null goes with any kind.
  [[nodiscard]] bool is_like(const Record& other) const {
    return std::ranges::equal(kinds, other.kinds,
                              [](Kind a, Kind b) { return a == b || a == Kind::null || b == Kind::null; });
  }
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
      record.starts_empty = trimmed_quickly(reader->cells().front()).empty();
      for (const std::string_view untrimmed : reader->cells()) {
        const std::string_view cell = trimmed_quickly(untrimmed);
        record.known += is_known && is_known(cell) ? 1 : 0;
        record.kinds.push_back(kind_of(cell));
      }
      records.push_back(std::move(record));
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
  void offer(const Sample& sample, const Record& header, std::tuple<Criteria...> offered,
             bool has_header = true) {
    if (dialect && offered <= score) return;
    score = std::move(offered);
    dialect = {.separator = sample.separator, .header_index = header.index, .has_header = has_header};
    for (const Record& record : sample.records) {
      if (record.is_like(header)) dialect->width = larger(dialect->width, record.width);
    }
  }

  std::optional<CsvDialect> dialect;
  std::tuple<Criteria...> score;
};

/// Looks at no more than `depth` records.
std::optional<CsvDialect> by_known_names(std::span<const Sample> samples, std::size_t depth) {
  Best<std::size_t, bool, std::size_t> best;
  for (const Sample& sample : samples) {
    for (const Record& record : std::span(sample.records).first(smaller(depth, sample.records.size()))) {
      if (record.known != 0)
        best.offer(sample, record, {record.known, record.width > 1, sample.count_of_width(record.width)});
    }
  }
  return best.dialect;
}

std::size_t count_like_first(std::span<const Record> records) {
  return std::ranges::count_if(records,
                               [&](const Record& record) { return record.is_like(records.front()); });
}

bool starts_with_data(std::span<const Record> records) {
  const Record& first = records.front();
  if (first.is_all_numbers()) return true;
  if (!first.has(Kind::number) || 2 * count_like_first(records) <= records.size()) return false;
  // Headers have numbers too, as in "host,2023,2024", and in ",0,1" above an index.
  if (first.has(Kind::word)) return first.has(Kind::time) || first.has(Kind::address);
  return !first.starts_empty || std::ranges::count_if(records, &Record::starts_empty) > 1;
}

/// Lines such as 1,5 are two columns only if that makes as many rows complete as a decimal comma does.
std::optional<CsvDialect> without_header(std::span<const Sample> samples, bool has_decimal_comma) {
  Best<bool, std::size_t, std::size_t, bool> best;
  for (const Sample& sample : samples) {
    if (sample.records.empty() || !starts_with_data(sample.records)) continue;
    const Record& first = sample.records.front();
    // In a single column, a later comma had better stay in its cell.
    const bool keeps_commas = sample.separator != ',';
    best.offer(
        sample, first,
        {has_decimal_comma && keeps_commas, count_like_first(sample.records), first.width, keeps_commas},
        false);
  }
  return best.dialect;
}

/// Whether only blanks divide this record.
bool is_undivided(std::span<const Sample> delimited, const Record& record) {
  return record.width > 1 && std::ranges::none_of(delimited, [&](const Sample& sample) {
           const auto same = std::ranges::find(sample.records, record.index, &Record::index);
           return same != sample.records.end() && same->width > 1;
         });
}

/// Blanks separate columns if most rows have a number for each word of the header, or a cell if a word is
/// known.
std::optional<CsvDialect> by_blanks(const Sample& blank, std::span<const Sample> delimited) {
  const std::vector<Record>& records = blank.records;
  for (auto header = records.begin(); header != records.end() && !header->is_all_numbers(); ++header) {
    if (header != records.begin() && header[-1].width == header->width &&
        header[-1].index + 1 == header->index)
      break;  // It is a row.
    const auto rows = header + 1;
    if (rows == records.end()) break;
    const bool is_title = rows->index > header->index + 1 && rows->is_all_words();
    if (is_title || !is_undivided(delimited, *header)) continue;
    const auto fits = [&](const Record& row) {
      return row.width == header->width && row.has(Kind::number) &&
             (header->known != 0 || row.count(Kind::number) + row.count(Kind::null) == row.width);
    };
    if (rows->width == header->width && 2 * std::count_if(rows, records.end(), fits) >= records.end() - rows)
      return CsvDialect{.separator = blank_separator, .header_index = header->index};
  }
  return std::nullopt;
}

const Record& likely_header(const Sample& sample, std::size_t width) {
  const std::vector<Record>& records = sample.records;
  auto header = std::ranges::find_if(records, [&](const Record& record) { return record.width >= width; });
  // Above rows with numbers, the last row of words is the header, unless an earlier one fits as well.
  const auto data = std::find_if_not(header, records.end(), std::mem_fn(&Record::is_all_words));
  const auto with_numbers =
      std::count_if(data, records.end(), [](const Record& record) { return record.has(Kind::number); });
  if (with_numbers == 0 || 2 * with_numbers < records.end() - data) return *header;
  if (width == 1) {
    // Words below a header may be bad cells, so only an empty row sets a title apart.
    for (auto row = header + 1; row < data; ++row) {
      if (row[-1].index + 1 < row->index && row->index + 1 == row[1].index) return *row;
    }
    return *header;
  }
  while (header + 1 < data && header->width != width) ++header;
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
    best.offer(sample, header, {!header.is_all_numbers(), header.width > 1, fitting},
               !starts_with_data({&header, sample.records.data() + sample.records.size()}));
  }
  return best.dialect;
}

}  // namespace

CsvDialect find_csv_dialect(std::string_view start, bool is_all, const KnownName& is_known,
                            bool has_decimal_comma) {
  std::vector<Sample> samples;
  for (const char separator : {',', ';', '\t', '|', blank_separator})
    samples.emplace_back(start, is_all, separator, is_known);
  const auto delimited = std::span(samples).first(samples.size() - 1);
  const Sample& blank = samples.back();
  const std::optional<CsvDialect> headerless = without_header(samples, has_decimal_comma);
  if (const auto dialect = by_known_names(delimited, headerless ? 1 : SIZE_MAX)) return *dialect;
  if (headerless) return *headerless;
  if (const auto dialect = by_blanks(blank, delimited)) return *dialect;
  CsvDialect dialect = by_shape(delimited).value_or(CsvDialect{});
  dialect.needs_rows = !is_all && blank.records.size() == 1 && is_undivided(delimited, blank.records.front());
  return dialect;
}

}  // namespace wiremill
