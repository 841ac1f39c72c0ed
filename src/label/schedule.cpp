#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <deque>
#include <map>
#include <set>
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
  static const std::map<std::string, std::size_t> known = [] {
    std::map<std::string, std::size_t> all{{"proto", axis::protocol}};
    for (std::size_t column = 0; column < column_names.size(); ++column)
      all[plain(column_names[column])] = column;
    const auto add = [&](std::initializer_list<std::string> fronts, std::initializer_list<std::string> backs,
                         std::size_t column) {
      for (const std::string& front : fronts) {
        for (const std::string& back : backs) all[front + back] = column;
      }
    };
    add({"src", "source", "attacker"}, {"ip", "addr", "address", "ipaddress"}, axis::src_ip);
    add({"dst", "dest", "destination", "victim"}, {"ip", "addr", "address", "ipaddress"}, axis::dst_ip);
    add({"src", "source", "attacker"}, {"port"}, axis::src_port);
    add({"dst", "dest", "destination", "victim"}, {"port"}, axis::dst_port);
    add({"start", "begin"}, {"", "time", "date"}, start_column);
    add({"end", "finish", "stop"}, {"", "time", "date"}, end_column);
    return all;
  }();
  const auto found = known.find(plain(name.substr(0, name.find('('))));
  return found != known.end() ? std::optional(found->second) : std::nullopt;
}

/// Whether an unknown column was probably meant as a condition. Ignoring it would widen every rule.
bool sounds_like_a_condition(std::string_view name) {
  static const std::set<std::string> hints{"ip",    "ips",   "addr", "address",   "port", "ports",
                                           "sport", "dport", "time", "timestamp", "date", "day",
                                           "start", "end",   "from", "to",        "until"};
  std::string word;
  for (const char c : lower_case(name) + ' ') {
    if (c >= 'a' && c <= 'z') {
      word += c;
    } else if (hints.contains(std::exchange(word, {}))) {
      return true;
    }
  }
  return false;
}

bool is_an_address(std::string_view text) {
  try {
    return !text.empty() && text.find_first_not_of("0123456789abcdefABCDEF.:/") == std::string_view::npos &&
           !parse_addresses(text).is_any();
  } catch (const FormatError&) {
    return false;
  }
}

/// A cell that is not text is spelled into `spelled`.
std::string_view text_of(const Table& batch, std::size_t place, std::size_t row, std::string& spelled) {
  const Column& column = batch.column(place);
  if (column.offsets != nullptr && column.has_value(row)) return column.text_at(row);
  spelled = batch.text(place, row);
  // Only a spreadsheet's exponent has lost digits.
  if (batch.schema()[place].type == Type::float64 && spelled.find("e+") != std::string::npos)
    spelled = fmt::format("{:.0f}", column.at<double>(row));
  return spelled;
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
      if (column) continue;
      ignored_.push_back(index);
      if (!schema[index].name.empty()) others.push_back(schema[index].name);
    }

    for (const std::string& other : others) {
      for (std::size_t column = 0; column < places_.size(); ++column) {
        const std::string expected = plain(column_names[column]);
        if (!places_[column] && edit_distance(plain(other), expected) <= (expected.size() > 5 ? 2U : 1U))
          refuse(fmt::format("the column '{}' is unknown; is it {}?", other, column_names[column]));
      }
      if (sounds_like_a_condition(other)) refuse_column(other);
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
    for (const std::size_t place : ignored_) {
      if (is_an_address(trimmed(batch.text(place, index)))) refuse_column(batch.schema()[place].name);
    }
    if (rules.size() == max_rules) refuse(fmt::format("the schedule has more than {} rules", max_rules));
    if (cells[label_column].empty()) refuse(fmt::format("row {}: the label is empty", row));
    if (cells[label_column].size() > max_label_bytes)
      refuse(fmt::format("row {}: the label is longer than {} bytes", row, max_label_bytes));
    Box& box = boxes_.emplace_back();
    for (std::size_t column = 0; column < label_column; ++column) {
      const std::string_view text = cells[column];
      if (text.empty() || text == "*" || (text.size() == 3 && lower_case(text) == "any")) continue;
      in_cell(row, column, text, [&] { read_condition(rules.size(), column, text, box); });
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

  void read_condition(std::size_t rule, std::size_t column, std::string_view text, Box& box) {
    if (column == axis::src_ip || column == axis::dst_ip) box.ranges[column] = parse_addresses(text);
    if (column == axis::src_port || column == axis::dst_port) box.ranges[column] = parse_port(text);
    if (column == axis::protocol) box.ranges[column] = parse_protocol(text);
    if (column < axis::count) return;
    const WrittenTime time = parse_time(text);
    times_.observe(time);
    written_.push_back({.rule = rule, .column = column, .text = std::string(text), .time = time});
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    throw FormatError(fmt::format("{}: {}", name_, reason));
  }

  [[noreturn]] void refuse_column(const std::string& name) const {
    refuse(fmt::format("the column '{}' looks like a condition; remove it, or name it one of {}", name,
                       fmt::join(std::span(column_names).first(label_column), ", ")));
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
  std::vector<std::size_t> ignored_;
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
