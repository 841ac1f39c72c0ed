// Times as people and spreadsheets write them.
#pragma once

#include <cctz/time_zone.h>

#include <optional>
#include <string>
#include <string_view>

#include "core/portable.hpp"

namespace wiremill {

/// A time as far as its own text tells it.
struct WrittenTime {
  std::optional<Nanoseconds> since_1970;  ///< If it was a number; then the rest is unused.
  int year = 0;
  int month = 0;
  int day = 0;
  /// As in 5/7/2017. `month` then holds the first number, and `day` the second.
  bool order_is_open = false;
  std::optional<Nanoseconds> time_of_day;
  std::optional<int> offset_seconds;
};

/// What a number of so many digits counts since 1970: seconds, or the smaller unit that puts it before 2262.
constexpr Nanoseconds unit_of_time_number(std::size_t digits) {
  Nanoseconds unit = one_second;
  for (; digits > 10 && unit > 1; digits -= 3) unit /= 1000;
  return unit;
}

inline constexpr const char* unclear_time_number =
    "may be a date, a time of day or seconds since 1970; write it like 2017-07-05 09:20:00";

/// Whether these digits look like 20170705, 201707050920 or 20170705092000.
constexpr bool is_packed_date(std::string_view digits) {
  return (digits.size() == 8 || digits.size() == 12 || digits.size() == 14) &&
         (digits.starts_with("19") || digits.starts_with("20"));
}

/// Throws FormatError, with a reason that is to follow the text.
WrittenTime parse_time(std::string_view written);

/// Settles what the times of one table leave open: their zone, and whether the day or the month comes first.
class TimeResolver {
 public:
  /// Takes a name such as America/Halifax, an offset such as -03:00, or nothing. Throws UsageError.
  explicit TimeResolver(const std::string& zone);

  /// Every time should be shown before the first is resolved.
  void observe(const WrittenTime& time);

  /// A date alone stands for its first instant, or its last. Throws FormatError as parse_time does.
  [[nodiscard]] Nanoseconds resolve(WrittenTime time, bool last_of_day) const;

 private:
  std::optional<cctz::time_zone> zone_;
  bool day_comes_first_ = false;
  bool month_comes_first_ = false;
};

}  // namespace wiremill
