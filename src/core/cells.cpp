#include "core/cells.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <ranges>
#include <vector>

#include "core/record_reader.hpp"
#include "core/text.hpp"

namespace wiremill {
namespace {

std::string_view cell_at(const Column& text, std::size_t row) {
  return text.has_value(row) ? trimmed_quickly(text.text_at(row)) : std::string_view();
}

/// Every type that cells become is one word wide.
struct Words {
  explicit Words(std::size_t rows) : values(rows) {}

  void set_null(std::size_t row) {
    if (validity.empty()) validity.assign(round_up(values.size(), 64) / 8, 0xff);
    validity[row / 8] &= ~(1U << row % 8);
  }

  std::vector<u64> values;
  std::vector<u8> validity;
};

/// Calls read(cell, row, words) for each row. It throws FormatError with a reason that is to follow the cell.
template <class Read>
TypedCells read_cells(const Column& text, std::size_t rows, Read read) {
  constexpr std::size_t most_quoted_bytes = 60;
  const auto words = std::make_shared<Words>(rows);
  std::size_t row = 0;
  try {
    for (; row < rows; ++row) read(cell_at(text, row), row, *words);
  } catch (const FormatError& error) {
    const std::string_view cell = cell_at(text, row);
    throw BadCell(row, fmt::format("'{}{}' {}", printable(as_utf8(cell.substr(0, most_quoted_bytes))),
                                   cell.size() > most_quoted_bytes ? "..." : "", error.what()));
  }
  return {.column = {.values = words->values.data(),
                     .validity = words->validity.empty() ? nullptr : words->validity.data()},
          .storage = words};
}

/// The mark that most cells need in order to be numbers.
DecimalMark find_decimal_mark(const Table& first, std::span<const std::size_t> columns) {
  constexpr std::size_t enough_per_column = 100;
  std::size_t points = 0;
  std::size_t commas = 0;
  std::string plain;
  for (const std::size_t column : columns) {
    if (first.schema()[column].type != Type::text) continue;
    const std::size_t enough = points + commas + enough_per_column;
    for (std::size_t row = 0; row < first.rows() && points + commas < enough; ++row) {
      const std::string_view cell = cell_at(first.column(column), row);
      if (std::ranges::none_of(cell, [](char c) { return c == '.' || c == ','; })) continue;
      const bool fits_point = respell_number(cell, DecimalMark::point, plain);
      if (fits_point != respell_number(cell, DecimalMark::comma, plain)) ++(fits_point ? points : commas);
    }
  }
  if (commas > points) return DecimalMark::comma;
  return points != 0 ? DecimalMark::point : DecimalMark::open;
}

DecimalMark parse_decimal_mark(const std::string& decimal) {
  if (decimal != "." && decimal != ",")
    throw UsageError(fmt::format("the option decimal must be '.' or ',', not '{}'", decimal));
  return decimal == "." ? DecimalMark::point : DecimalMark::comma;
}

/// Whether a cell is like 1.234,5 or 1.234.567.
bool proves_points_group(const Column& text, std::size_t rows) {
  std::string plain;
  for (std::size_t row = 0; row < rows; ++row) {
    const std::string_view cell = cell_at(text, row);
    if (cell.find('.') != std::string_view::npos && respell_number(cell, DecimalMark::comma, plain) &&
        !respell_number(cell, DecimalMark::point, plain))
      return true;
  }
  return false;
}

/// Reads a column into the narrowest type that holds all of its numbers so far.
class NumberReader {
 public:
  /// `is_point_open` says that a cell like 1.234 could be meant either way.
  NumberReader(DecimalMark mark, bool is_point_open) : mark_(mark), is_point_open_(is_point_open) {}

  [[nodiscard]] Type type() const { return type_; }

  void read(std::string_view cell, std::size_t row, Words& words) {
    // Beside decimal commas, a point groups thousands.
    const bool may_be_plain = type_ != Type::float64 || mark_ != DecimalMark::comma;
    if (may_be_plain && read_as_type(cell, words.values[row])) return;
    if (is_null_text(cell)) {
      words.set_null(row);
      return;
    }
    respell(cell);
    while (!read_as_type(plain_, words.values[row])) {
      if (type_ != Type::float64) {
        widen(std::span(words.values).first(row));
      } else if (plain_.find("e-") != std::string::npos) {
        plain_ = "0";
      } else {
        throw FormatError("is beyond the range of a 64-bit float");
      }
    }
  }

 private:
  template <class T>
  static bool read_as(std::string_view text, u64& word) {
    T value{};
    if (!read_plain(text, value)) return false;
    word = std::bit_cast<u64>(value);
    return true;
  }

  bool read_as_type(std::string_view text, u64& word) const {
    if (type_ == Type::float64) return read_as<double>(text, word);
    return type_ == Type::int64 ? read_as<i64>(text, word) : read_as<u64>(text, word);
  }

  void widen(std::span<u64> earlier) {
    const auto is_negative = [](u64 word) { return static_cast<i64>(word) < 0; };
    if (type_ == Type::int64 && std::ranges::none_of(earlier, is_negative)) {
      type_ = Type::uint64;
      return;
    }
    for (u64& word : earlier) {
      word = std::bit_cast<u64>(type_ == Type::int64 ? static_cast<double>(static_cast<i64>(word))
                                                     : static_cast<double>(word));
    }
    type_ = Type::float64;
  }

  void respell(std::string_view cell) {
    const bool fits = respell_number(cell, mark_, plain_);
    const auto has = [&](char mark) { return cell.find(mark) != std::string_view::npos; };
    const bool is_in_doubt = mark_ == DecimalMark::open ? has(',') : is_point_open_ && has('.');
    if (fits && !is_in_doubt) return;
    std::string unused;
    const DecimalMark other = mark_ == DecimalMark::comma ? DecimalMark::point : DecimalMark::comma;
    if (!respell_number(cell, other, unused)) {
      if (fits) return;
      throw FormatError("is no number");
    }
    if (fits && is_point_open_)
      throw FormatError(
          "may have a decimal point or a thousands separator, since other cells seem to have decimal commas; "
          "give the option decimal, as '.' or ',', or name only the columns to read");
    if (fits)
      throw FormatError(
          "may have a decimal comma or a thousands separator; give the option decimal, as ',' or '.'");
    throw FormatError(fmt::format(
        "needs a decimal {}, but the table is read with a decimal {}; the option decimal says which",
        other == DecimalMark::comma ? "comma" : "point", other == DecimalMark::comma ? "point" : "comma"));
  }

  DecimalMark mark_;
  bool is_point_open_;
  Type type_ = Type::int64;
  std::string plain_;
};

bool is_digit(char character) { return character >= '0' && character <= '9'; }

/// Takes the digits at the start of `text`, as parts of which `unit` make a whole.
i64 take_fraction(std::string_view& text, i64 unit) {
  i64 parts = 0;
  i64 scale = 1;
  for (; !text.empty() && is_digit(text.front()); text.remove_prefix(1)) {
    if (scale == unit) continue;
    parts = parts * 10 + (text.front() - '0');
    scale *= 10;
  }
  for (; scale != unit; scale *= 10) parts *= 10;
  return parts;
}

/// A shortcut for what programs write: 2023-11-14T22:13:20, perhaps with a fraction and a Z.
bool read_iso_time(std::string_view cell, WrittenTime& time) {
  constexpr std::size_t whole_bytes = 19;
  if (cell.size() < whole_bytes || cell[4] != '-' || cell[7] != '-' || (cell[10] != 'T' && cell[10] != ' ') ||
      cell[13] != ':' || cell[16] != ':')
    return false;
  bool valid = true;
  const auto pair_at = [&](std::size_t at, int most) {
    const int value = (cell[at] - '0') * 10 + (cell[at + 1] - '0');
    valid = all_of(valid, is_digit(cell[at]), is_digit(cell[at + 1]), value <= most);
    return value;
  };
  const int seconds = pair_at(11, 23) * 3600 + pair_at(14, 59) * 60 + pair_at(17, 59);
  time = {.year = pair_at(0, 99) * 100 + pair_at(2, 99),
          .month = pair_at(5, 12),
          .day = pair_at(8, 31),
          .time_of_day = seconds * one_second};
  cell.remove_prefix(whole_bytes);
  if (cell.starts_with('.')) {
    cell.remove_prefix(1);
    time.time_of_day = seconds * one_second + take_fraction(cell, one_second);
  }
  if (cell == "Z" || cell == "+00:00") time.offset_seconds = 0;
  return valid && (cell.empty() || time.offset_seconds);
}

/// Digit by digit, since a double cannot hold the nanoseconds of today's times.
std::optional<Nanoseconds> read_plain_time(std::string_view number) {
  const bool is_negative = number.starts_with('-');
  if (is_negative) number.remove_prefix(1);
  u64 whole = 0;
  const std::size_t digits = std::from_chars(number.begin(), number.end(), whole).ptr - number.begin();
  const Nanoseconds unit = unit_of_time_number(digits);
  const bool may_be_date = is_packed_date(number.substr(0, digits));
  number.remove_prefix(digits);
  if (number.starts_with('.')) number.remove_prefix(1);
  const i64 fraction = take_fraction(number, unit);
  if (digits == 0 || !number.empty()) return std::nullopt;
  if (may_be_date) throw FormatError(unclear_time_number);
  Nanoseconds time = 0;
  if (digits > 19 || __builtin_mul_overflow(whole, unit, &time) ||
      __builtin_add_overflow(time, fraction, &time))
    throw FormatError("is beyond the range of times");
  return is_negative ? -time : time;
}

std::optional<Nanoseconds> read_number_as_time(std::string_view cell) {
  if (const std::optional<Nanoseconds> time = read_plain_time(cell)) return time;
  std::string plain;
  if (!respell_number(cell, DecimalMark::comma, plain) && !respell_number(cell, DecimalMark::point, plain))
    return std::nullopt;
  if (const std::optional<Nanoseconds> time = read_plain_time(plain)) return time;
  double value = 0;
  return read_plain(plain, value) ? read_plain_time(fmt::format("{:.9f}", value)) : std::nullopt;
}

/// Returns false for a null. Throws FormatError.
bool read_time(std::string_view cell, WrittenTime& time) {
  if (read_iso_time(cell, time)) return true;
  if (is_null_text(cell)) return false;
  time = {.since_1970 = read_number_as_time(cell)};
  if (!time.since_1970) time = parse_time(cell);
  return true;
}

/// The resolver moves a far year to the end of the range, where it stands for "always".
Nanoseconds within_range(Nanoseconds time) {
  if (std::abs(time) > end_of_time - 3 * one_second)
    throw FormatError("is beyond the range of times, which is from 1678 to 2261");
  return time;
}

}  // namespace

bool is_address_text(std::string_view cell) {
  const std::string text(cell);
  in6_addr address{};
  return inet_pton(AF_INET, text.c_str(), &address) == 1 || inet_pton(AF_INET6, text.c_str(), &address) == 1;
}

CellKind kind_of_cell(std::string_view cell) {
  if (is_number_text(cell)) return is_address_text(cell) ? CellKind::other : CellKind::number;
  try {
    WrittenTime time;
    return read_time(cell, time) ? CellKind::time : CellKind::empty;
  } catch (const FormatError&) {
    return CellKind::other;
  }
}

bool has_a_number(const Column& text, std::size_t rows) {
  return std::ranges::any_of(std::views::iota(std::size_t{0}, rows), [&](std::size_t row) {
    return text.has_value(row) && is_number_text(text.text_at(row)) && !is_address_text(text.text_at(row));
  });
}

CellKind kind_of_cells(const Column& text, std::size_t rows) {
  constexpr std::size_t enough = 100;
  std::array<std::size_t, 4> counts{};
  for (std::size_t row = 0, seen = 0; row < rows && seen < enough; ++row) {
    const std::string_view cell = cell_at(text, row);
    if (is_null_text(cell)) continue;
    ++counts[static_cast<std::size_t>(kind_of_cell(cell))];
    ++seen;
  }
  return static_cast<CellKind>(std::ranges::max_element(counts) - counts.begin());
}

CellReader::CellReader(const Table& first, std::span<const std::size_t> numbers,
                       std::span<const std::size_t> times, const std::string& decimal,
                       const std::string& timezone)
    : mark_(decimal.empty() ? find_decimal_mark(first, numbers) : parse_decimal_mark(decimal)),
      has_decimal_option_(!decimal.empty()),
      resolver_(timezone),
      has_zone_option_(!timezone.empty()),
      names_zone_(has_zone_option_) {
  for (const std::size_t column : times) {
    if (first.schema()[column].type == Type::text) observe_times(first.column(column), first.rows());
  }
}

void CellReader::observe_times(const Column& text, std::size_t rows) {
  try {
    for (std::size_t row = 0; row < rows; ++row) {
      WrittenTime time;
      if (!read_time(cell_at(text, row), time)) continue;
      resolver_.observe(time);
      names_zone_ = names_zone_ || time.since_1970 || time.offset_seconds;
    }
  } catch (const FormatError&) {
    return;  // times() refuses the cell, and knows its row.
  }
}

TypedCells CellReader::numbers(const Column& text, std::size_t rows) const {
  NumberReader reader(
      mark_, mark_ == DecimalMark::comma && !has_decimal_option_ && !proves_points_group(text, rows));
  TypedCells cells = read_cells(text, rows, [&](std::string_view cell, std::size_t row, Words& words) {
    reader.read(cell, row, words);
  });
  cells.type = reader.type();
  return cells;
}

TypedCells CellReader::times(const Column& text, std::size_t rows) const {
  TypedCells cells = read_cells(text, rows, [&](std::string_view cell, std::size_t row, Words& words) {
    if (WrittenTime time; read_time(cell, time)) {
      if (!has_zone_option_ && !time.offset_seconds) time.offset_seconds = 0;
      words.values[row] = within_range(resolver_.resolve(time, false));
    } else {
      words.set_null(row);
    }
  });
  cells.type = names_zone_ ? Type::timestamp : Type::local_time;
  return cells;
}

}  // namespace wiremill
