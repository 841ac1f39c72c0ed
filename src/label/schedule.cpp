#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <deque>
#include <map>
#include <utility>

#include "core/text.hpp"
#include "core/time_text.hpp"
#include "label/cells.hpp"
#include "wiremill/error.hpp"
#include "wiremill/label.hpp"

namespace wiremill {
namespace label {
namespace {

/// The axes come first.
constexpr std::array<std::string_view, 8> column_names{"src_ip",   "dst_ip", "src_port", "dst_port",
                                                       "protocol", "start",  "end",      "label"};
constexpr std::size_t start_column = 5;
constexpr std::size_t end_column = 6;
constexpr std::size_t label_column = 7;
constexpr std::size_t max_rules = 1'000'000;
constexpr std::size_t max_label_bytes = 1024;

/// Without case, spaces and punctuation.
std::string plain(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase_if(letters, [](u8 c) { return std::isalnum(c) == 0; });
  return letters;
}

std::optional<std::size_t> column_named(std::string_view name) {
  static const std::map<std::string, std::string_view> synonyms{
      {"sourceip", "srcip"},     {"destinationip", "dstip"},
      {"sourceport", "srcport"}, {"destinationport", "dstport"},
      {"proto", "protocol"},     {"starttime", "start"},
      {"endtime", "end"}};
  std::string letters = plain(name);
  if (const auto found = synonyms.find(letters); found != synonyms.end()) letters = found->second;
  const auto* found = std::ranges::find(column_names, letters, plain);
  return found != column_names.end() ? std::optional(found - column_names.begin()) : std::nullopt;
}

/// A cell that is not text is spelled into `spelled`.
std::string_view text_of(const Table& batch, std::size_t place, std::size_t row, std::string& spelled) {
  const Column& column = batch.column(place);
  if (column.offsets != nullptr && column.has_value(row)) return column.text_at(row);
  return spelled = batch.text(place, row);
}

class Reader {
 public:
  Reader(const std::string& name, const std::string& timezone) : name_(name), times_(timezone) {}

  void read_header(const Schema& schema, std::vector<std::string>& notes) {
    std::vector<std::string> others;
    for (std::size_t index = 0; index < schema.size(); ++index) {
      const std::optional<std::size_t> column = column_named(schema[index].name);
      if (column && places_[*column]) refuse(fmt::format("two columns stand for {}", column_names[*column]));
      if (column) places_[*column] = index;
      if (!column && !schema[index].name.empty()) others.push_back(schema[index].name);
    }
    // Ignoring a misspelt column would widen every rule.
    for (const std::string& other : others) {
      for (std::size_t column = 0; column < places_.size(); ++column) {
        const std::string expected = plain(column_names[column]);
        if (!places_[column] && edit_distance(plain(other), expected) <= (expected.size() > 3 ? 2U : 1U))
          refuse(fmt::format("the column '{}' is unknown; is it {}?", other, column_names[column]));
      }
    }
    if (!places_[label_column]) refuse("the schedule has no column named label");
    if (!others.empty())
      notes.push_back(fmt::format("{}: these columns are no conditions, and are ignored: {}", name_,
                                  fmt::join(others, ", ")));
  }

  void read_row(const Table& batch, std::size_t index, u64 row, std::vector<LabelRule>& rules) {
    std::array<std::string_view, column_names.size()> cells;
    for (std::size_t column = 0; column < cells.size(); ++column) {
      if (const auto place = places_[column])
        cells[column] = trimmed(text_of(batch, *place, index, spelled_[column]));
    }
    if (std::ranges::all_of(cells, &std::string_view::empty)) return;
    if (rules.size() == max_rules) refuse(fmt::format("the schedule has more than {} rules", max_rules));
    if (cells[label_column].empty()) refuse(fmt::format("row {}: the label is empty", row));
    if (cells[label_column].size() > max_label_bytes)
      refuse(fmt::format("row {}: the label is longer than {} bytes", row, max_label_bytes));
    Box& box = boxes_.emplace_back();
    for (std::size_t column = 0; column < label_column; ++column) {
      const std::string_view text = cells[column];
      if (text.empty() || text == "*" || text == "any") continue;
      in_cell(row, column, text, [&] {
        if (column == axis::src_ip || column == axis::dst_ip) box.ranges[column] = parse_addresses(text);
        if (column == axis::src_port || column == axis::dst_port) box.ranges[column] = parse_port(text);
        if (column == axis::protocol) box.ranges[column] = parse_protocol(text);
        if (column < axis::count) return;
        const WrittenTime time = parse_time(text);
        times_.observe(time);
        written_.push_back({.rule = rules.size(), .column = column, .text = std::string(text), .time = time});
      });
    }
    rules.push_back({.row = row, .label = std::string(cells[label_column])});
  }

  /// Once every date has had its say on the order of day and month.
  std::vector<Box> finish(const std::vector<LabelRule>& rules) {
    for (const TimeCell& cell : written_) {
      Box& box = boxes_[cell.rule];
      in_cell(rules[cell.rule].row, cell.column, cell.text, [&] {
        (cell.column == start_column ? box.start : box.end) =
            times_.resolve(cell.time, cell.column == end_column);
        if (box.end < box.start) throw FormatError("lies before the start");
      });
    }
    return std::move(boxes_);
  }

 private:
  struct TimeCell {
    std::size_t rule;
    std::size_t column;
    std::string text;
    WrittenTime time;
  };

  [[noreturn]] void refuse(std::string_view reason) const {
    throw FormatError(fmt::format("{}: {}", name_, reason));
  }

  template <class Parse>
  void in_cell(u64 row, std::size_t column, std::string_view text, Parse parse) const {
    constexpr std::size_t shown_bytes = 80;
    try {
      parse();
    } catch (const FormatError& error) {
      refuse(fmt::format("row {}, column {}: '{}' {}", row, column_names[column], text.substr(0, shown_bytes),
                         error.what()));
    }
  }

  const std::string& name_;
  TimeResolver times_;
  std::array<std::optional<std::size_t>, column_names.size()> places_;
  std::vector<Box> boxes_;
  std::deque<TimeCell> written_;
  std::array<std::string, column_names.size()> spelled_;
};

bool has_no_condition(const Box& box) {
  return std::ranges::all_of(box.ranges, &Range::is_any) && box.start == Box{}.start && box.end == Box{}.end;
}

}  // namespace
}  // namespace label

LabelSchedule::LabelSchedule(TableSource& table, std::string name, const LabelOptions& options)
    : name_(std::move(name)), default_label_(options.default_label) {
  label::Reader reader(name_, options.timezone);
  reader.read_header(table.schema(), notes_);
  while (const std::optional<Table> batch = table.next()) {
    for (std::size_t row = 0; row < batch->rows(); ++row)
      reader.read_row(*batch, row, table.row_number(row), rules_);
  }
  std::vector<label::Box> boxes = reader.finish(rules_);
  if (boxes.empty()) notes_.push_back(name_ + ": the schedule has no rule");
  if (const auto found = std::ranges::find_if(boxes, label::has_no_condition); found != boxes.end()) {
    const LabelRule& rule = rules_[found - boxes.begin()];
    notes_.push_back(fmt::format("{}: row {} ({}) has no condition, so it takes every flow that is left",
                                 name_, rule.row, rule.label));
  }
  index_ = std::make_shared<const label::RuleIndex>(std::move(boxes));
}

bool LabelSchedule::is_column(std::string_view name) { return label::column_named(name).has_value(); }

std::uint32_t LabelSchedule::first_match(const LabelledFlow& flow) const {
  return index_->first_match({.at = {label::number_of(flow.address[0]), label::number_of(flow.address[1]),
                                     flow.port[0], flow.port[1], flow.protocol},
                              .start = flow.start,
                              .end = flow.end});
}

}  // namespace wiremill
