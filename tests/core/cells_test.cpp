#include "core/cells.hpp"

#include <gmock/gmock.h>

#include <random>

#include "support/files.hpp"

namespace wiremill::test {
namespace {

using testing::HasSubstr;

constexpr std::array<std::size_t, 1> only_column{0};

Table table_of(Type type, std::size_t rows, const Column& column, std::shared_ptr<const void> storage) {
  return {std::make_shared<Schema>(Schema{{.name = "x", .type = type}}), rows, {column}, std::move(storage)};
}

Table text_of(const Lines& cells) {
  const auto storage = std::make_shared<std::pair<std::string, std::vector<i32>>>();
  auto& [characters, offsets] = *storage;
  offsets.push_back(0);
  for (const std::string& cell : cells) offsets.push_back(static_cast<i32>((characters += cell).size()));
  return table_of(Type::text, cells.size(), {.values = characters.data(), .offsets = offsets.data()},
                  storage);
}

TypedCells numbers(const Lines& cells, const std::string& decimal = "") {
  const Table text = text_of(cells);
  return CellReader(text, only_column, {}, decimal, "").numbers(text.column(0), text.rows());
}

TypedCells times(const Lines& cells, const std::string& zone = "") {
  const Table text = text_of(cells);
  return CellReader(text, {}, only_column, "", zone).times(text.column(0), text.rows());
}

template <class T>
void expect_values(const TypedCells& cells, Type type, const std::vector<T>& expected) {
  ASSERT_EQ(cells.type, type);
  for (std::size_t row = 0; row < expected.size(); ++row)
    EXPECT_EQ(cells.column.at<T>(row), expected[row]) << row;
}

TEST(Cells, NumbersTakeTheNarrowestTypeThatHoldsThem) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  expect_values<i64>(numbers({"9007199254740993", "+2", "−3", " 4 ", "1 234"}), Type::int64,
                     {9007199254740993, 2, -3, 4, 1234});
  expect_values<u64>(numbers({"1", "18446744073709551615"}), Type::uint64, {1, ~u64{0}});
  expect_values<double>(numbers({"-1", "18446744073709551615"}), Type::float64, {-1, 0x1p64});
  expect_values<double>(numbers({"7", "1.234", "+inf", "-Infinity", "1e-999"}), Type::float64,
                        {7, 1.234, infinity, -infinity, 0});
  EXPECT_EQ(numbers({"NaN"}).column.validity, nullptr);
  const TypedCells sparse = numbers({"", "NA", "n/a", "#N/A", "NULL", "None", "1"});
  for (std::size_t row = 0; row < 7; ++row) EXPECT_EQ(sparse.column.has_value(row), row == 6);
}

TEST(Cells, TheDecimalMarkIsSettledOnce) {
  expect_values<double>(numbers({"1.234", "1,5", "1.234,5", "1.234"}), Type::float64,
                        {1234, 1.5, 1234.5, 1234});
  expect_values<double>(numbers({"1,234", "1,234.5"}), Type::float64, {1234, 1234.5});
  expect_values<double>(numbers({"1,234"}, ","), Type::float64, {1.234});
  expect_values<i64>(numbers({"1,234"}, "."), Type::int64, {1234});
  EXPECT_THAT(message_of<BadCell>([] { numbers({"1,234"}); }),
              HasSubstr("thousands separator; give the option decimal"));
  EXPECT_THAT(message_of<BadCell>([] { numbers({"1.5", "2.5", "1,5"}); }),
              HasSubstr("'1,5' needs a decimal comma"));
  EXPECT_THAT(message_of<BadCell>([] { numbers({"1.5"}, ","); }), HasSubstr("'1.5' needs a decimal point"));
  EXPECT_THAT(message_of<BadCell>([] { numbers({"1,5", "1.234"}); }),
              HasSubstr("'1.234' may have a decimal point"));
  expect_values<double>(numbers({"1,5", "1.234"}, ","), Type::float64, {1.5, 1234});
  EXPECT_THROW(numbers({"1"}, ";"), UsageError);
}

TEST(Cells, WhatIsNoNumberIsRefusedWithItsRow) {
  for (const char* cell : {"12 ms", "1e999", "-", "+-1", "0x10", "1,23,4", "1.2.3", "1 23"}) {
    try {
      numbers({"1", cell});
      ADD_FAILURE() << cell;
    } catch (const BadCell& error) {
      EXPECT_EQ(error.row, 1);
      EXPECT_THAT(error.what(), HasSubstr(cell));
    }
  }
}

TEST(Cells, TimesComeBackAsTheyWereWritten) {
  std::mt19937_64 random(3);  // NOLINT(bugprone-random-generator-seed)
  std::vector<Nanoseconds> expected(1000);
  for (Nanoseconds& time : expected) time = static_cast<Nanoseconds>(random() >> 2);
  const Lines cells =
      lines_of(table_of(Type::timestamp, expected.size(), {.values = expected.data()}, nullptr));
  expect_values(times(cells), Type::timestamp, expected);
}

TEST(Cells, TimesOfOtherSpellings) {
  constexpr Nanoseconds example = 1'700'000'000 * one_second;
  expect_values<i64>(
      times({"0", "2.5", "-1", "1e-3", "1700000000.000000001", "1700000000000", "2023-11-14T23:13:20+01:00"}),
      Type::timestamp, {0, 2'500'000'000, -one_second, 1'000'000, example + 1, example, example});
  expect_values<i64>(times({"2023-11-14 22:13:20", "14/11/2023 22:13:20"}), Type::local_time,
                     {example, example});
  expect_values<i64>(times({"2023-11-14 19:13:20"}, "-03:00"), Type::timestamp, {example});
  EXPECT_FALSE(times({"NA"}).column.has_value(0));
  for (const char* cell : {"noon", "2023-02-30T00:00:00Z", "2023-11-14T25:00:00Z", "9999999999", "inf",
                           "0001-01-01", "9999-12-31T00:00:00Z", "20240101", "20240101120000"})
    EXPECT_THROW(times({cell}), BadCell) << cell;
}

TEST(Cells, MostCellsDecideTheKind) {
  const auto kind = [](const Lines& cells) { return kind_of_cells(text_of(cells).column(0), cells.size()); };
  EXPECT_EQ(kind({"", "NA"}), CellKind::empty);
  EXPECT_EQ(kind({"1700000000", "lost", "", "1,5"}), CellKind::number);
  EXPECT_EQ(kind({"2023-11-14", "2023-11-14T22:13:20Z"}), CellKind::time);
  EXPECT_EQ(kind({"10.0.0.1", "tcp", "1"}), CellKind::other);
  EXPECT_EQ(kind({"192.168.100.200"}), CellKind::other);
}

}  // namespace
}  // namespace wiremill::test
