#include "core/time_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "core/text.hpp"
#include "wiremill/error.hpp"

namespace wiremill {
namespace {

constexpr Nanoseconds one_day = 86'400 * one_second;
constexpr std::array<std::string_view, 12> months{"january",   "february", "march",    "april",
                                                  "may",       "june",     "july",     "august",
                                                  "september", "october",  "november", "december"};
constexpr std::array<std::string_view, 7> weekdays{"monday", "tuesday",  "wednesday", "thursday",
                                                   "friday", "saturday", "sunday"};

[[noreturn]] void refuse(const char* reason = "is no time; write it like 2017-07-05 09:20:00") {
  throw FormatError(reason);
}

/// Reads lower-case text.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool at_end() const { return rest_.empty(); }

  bool accept(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  std::string_view take_any_of(std::string_view characters) {
    return take_while([&](char c) { return characters.find(c) != std::string_view::npos; });
  }

  std::string_view digits() {
    return take_while([](char c) { return c >= '0' && c <= '9'; });
  }

  /// Counts from 1, and takes abbreviations of three letters or more. Returns 0, and takes nothing, for
  /// others.
  template <std::size_t Count>
  int name_among(const std::array<std::string_view, Count>& names) {
    Scanner ahead = *this;
    const std::string_view word = ahead.take_while([](char c) { return c >= 'a' && c <= 'z'; });
    const auto* found = std::ranges::find_if(
        names, [&](std::string_view name) { return word.size() >= 3 && name.starts_with(word); });
    if (found == names.end()) return 0;
    *this = ahead;
    return static_cast<int>(found - names.begin()) + 1;
  }

 private:
  template <class Test>
  std::string_view take_while(Test test) {
    const std::string_view taken = rest_.substr(0, std::ranges::find_if_not(rest_, test) - rest_.begin());
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
};

i64 value_of(std::string_view digits, i64 most) {
  const std::optional<u64> value = parse_unsigned(digits);
  if (!value || std::cmp_greater(*value, most)) refuse();
  return static_cast<i64>(*value);
}

/// What follows a decimal point or comma, if one comes, in parts of which `unit` make a whole.
i64 read_fraction(Scanner& text, i64 unit) {
  i64 parts = 0;
  if (!text.accept(".") && !text.accept(",")) return 0;
  for (const char digit : text.digits()) parts += (digit - '0') * (unit /= 10);
  return parts;
}

std::optional<Nanoseconds> read_number(Scanner text) {
  const std::string_view digits = text.digits();
  const Nanoseconds unit = unit_of_time_number(digits.size());
  const i64 fraction = read_fraction(text, unit);
  if (text.accept("e+")) refuse("has lost its digits to a spreadsheet; format the column as text");
  if (digits.empty() || !text.at_end()) return std::nullopt;
  const i64 whole = value_of(digits, end_of_time / unit - 1);
  const bool is_clock = whole < 25 && fraction != 0;
  const bool is_serial_date = whole >= 30'000 && whole < 60'000;
  if (is_clock || is_serial_date || is_packed_date(digits)) refuse(unclear_time_number);
  return whole * unit + fraction;
}

void read_date(Scanner& text, WrittenTime& time) {
  if (text.name_among(weekdays) != 0) text.take_any_of(",. ");
  std::array<std::string_view, 3> numbers;
  std::size_t count = 0;
  std::string_view separator;
  for (int part = 0; part < 3; ++part) {
    if (part != 0) separator = text.take_any_of("-/., ");
    if (const int month = time.month == 0 ? text.name_among(months) : 0; month != 0) {
      time.month = month;
    } else {
      numbers[count++] = text.digits();
    }
  }
  const bool year_first = numbers[0].size() == 4;
  const std::string_view year = numbers[year_first ? 0 : count - 1];
  if (year.size() != 4 && (year.size() != 2 || (count == 3 && separator.starts_with('-')))) refuse();
  time.year = static_cast<int>(value_of(year, 9999));
  if (year.size() == 2) time.year += time.year < 70 ? 2000 : 1900;
  const std::size_t first = year_first ? 1 : 0;
  time.day = static_cast<int>(value_of(numbers[first + count - 2], 31));
  if (count == 2) return;
  time.month = static_cast<int>(value_of(numbers[first], 31));
  if (!year_first && separator.starts_with('.')) std::swap(time.day, time.month);
  time.order_is_open = !year_first && !separator.starts_with('.');
}

Nanoseconds read_time_of_day(Scanner& text) {
  i64 hours = value_of(text.digits(), 24);
  if (!text.accept(":")) refuse();
  const i64 minutes = value_of(text.digits(), 59);
  const Nanoseconds rest = text.accept(":") ? value_of(text.digits(), 60) * one_second : 0;
  const Nanoseconds fraction = read_fraction(text, one_second);
  text.take_any_of(" \xc2\xa0\xe2\x80\xaf");  // With the bytes of the two no-break spaces.
  if (const bool afternoon = text.accept("pm") || text.accept("p.m.");
      afternoon || text.accept("am") || text.accept("a.m.")) {
    if (hours > 12) refuse();
    hours = hours % 12 + (afternoon ? 12 : 0);
  }
  const Nanoseconds total = (hours * 60 + minutes) * 60 * one_second + rest + fraction;
  if (total > one_day) refuse();
  return total;
}

std::optional<int> read_offset(Scanner& text) {
  const bool named = text.accept("z") || text.accept("utc") || text.accept("gmt");
  const bool behind = text.accept("-");
  if (!behind && !text.accept("+")) return named ? std::optional(0) : std::nullopt;
  std::string_view hours = text.digits();
  std::string_view minutes = text.accept(":") ? text.digits() : "0";
  if (hours.size() == 4) minutes = std::exchange(hours, hours.substr(0, 2)).substr(2);
  return (value_of(hours, 14) * 60 + value_of(minutes, 59)) * (behind ? -60 : 60);
}

}  // namespace

WrittenTime parse_time(std::string_view written) {
  const std::string lower = lower_case(written);
  Scanner text(lower);
  WrittenTime time{.since_1970 = read_number(text)};
  if (time.since_1970) return time;
  read_date(text, time);
  if (text.at_end()) return time;
  text.take_any_of("t, ");
  time.time_of_day = read_time_of_day(text);
  text.take_any_of(" ");
  time.offset_seconds = read_offset(text);
  if (!text.at_end()) refuse("ends in something that is no zone; write Z or an offset such as -03:00");
  return time;
}

TimeResolver::TimeResolver(const std::string& zone) {
  if (zone.empty()) return;
  const std::string lower = lower_case(zone);
  Scanner text(lower);
  try {
    if (const std::optional<int> offset = read_offset(text); offset && text.at_end()) {
      zone_ = cctz::fixed_time_zone(std::chrono::seconds(*offset));
    } else if (!cctz::load_time_zone(zone, &zone_.emplace())) {
      refuse();
    }
  } catch (const FormatError&) {
    throw UsageError(fmt::format(
        "unknown time zone '{}': use a name such as America/Halifax, or an offset such as -03:00", zone));
  }
}

void TimeResolver::observe(const WrittenTime& time) {
  day_comes_first_ = day_comes_first_ || (time.order_is_open && time.month > 12);
  month_comes_first_ = month_comes_first_ || (time.order_is_open && time.day > 12);
}

Nanoseconds TimeResolver::resolve(WrittenTime time, bool last_of_day) const {
  if (time.since_1970) return *time.since_1970;
  if (time.order_is_open && time.day != time.month) {
    if (day_comes_first_ == month_comes_first_)
      refuse("may have the day or the month first; write the date like 2017-07-05");
    if (day_comes_first_) std::swap(time.day, time.month);
  }
  const cctz::civil_day day(time.year, time.month, time.day);
  if (day.month() != time.month || day.day() != time.day) refuse("is no date of the calendar");
  const Nanoseconds within = time.time_of_day.value_or(last_of_day ? one_day : 0);
  const cctz::civil_second civil = cctz::civil_second(day) + within / one_second;

  i64 seconds = 0;
  if (time.offset_seconds) {
    seconds = civil - cctz::civil_second() - *time.offset_seconds;
  } else {
    if (!zone_)
      refuse("has no time zone; add one, or give the option timezone, such as UTC or America/Halifax");
    const cctz::time_zone::civil_lookup found = zone_->lookup(civil);
    if (time.time_of_day && found.kind != cctz::time_zone::civil_lookup::UNIQUE)
      refuse("is skipped or repeated when the clocks change; add an offset such as -03:00");
    seconds = found.pre.time_since_epoch().count();
  }
  // A far year stands for "always".
  constexpr i64 last_second = end_of_time / one_second - 1;
  return std::clamp(seconds, -last_second, last_second) * one_second + within % one_second -
         (!time.time_of_day && last_of_day ? 1 : 0);
}

}  // namespace wiremill
