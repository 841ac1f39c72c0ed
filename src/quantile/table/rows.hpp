// The table of answers.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "quantile/table/keys.hpp"
#include "quantile/table/windows.hpp"

namespace wiremill::quantile {

/// A group's rows that gave no value of any kind were null.
inline ValueCounts with_nulls(ValueCounts counts, u64 rows) {
  counts.nulls = rows - counts.finite - counts.nans - counts.infinities;
  return counts;
}

struct RowLayout {
  [[nodiscard]] std::shared_ptr<const Schema> make_schema() const;

  std::optional<Windows> windows;
  Type time_type = Type::timestamp;
  Schema keys;
  std::vector<std::string> columns;
  std::vector<Quantile> quantiles;
  Type value_type = Type::float64;
};

/// Makes one batch.
class RowWriter {
 public:
  RowWriter(const RowLayout& layout, std::shared_ptr<const Schema> schema, std::size_t groups);

  /// Each group gets all the columns, and each column all the quantiles.
  void start_group(KeyWords key);
  void start_column(std::size_t column, Type type, const ValueCounts& counts);
  void add(const Number& value, double relative_error);

  Table finish();

 private:
  struct Buffers {
    std::string values;
    std::vector<i32> offsets{0};
    std::vector<u8> validity;
    std::size_t rows = 0;
  };

  /// Appends a cell, or null, several times.
  void put(std::size_t field, std::optional<std::string_view> bytes, std::size_t times);
  template <class T>
  void put_value(std::size_t field, T value, std::size_t times = 1) {
    put(field, std::string_view(reinterpret_cast<const char*>(&value), sizeof value), times);
  }

  const RowLayout& layout_;
  std::shared_ptr<const Schema> schema_;
  std::size_t rows_;
  /// Where the fields after the keys start.
  std::size_t first_own_;
  std::shared_ptr<std::vector<Buffers>> buffers_;
  Type type_ = Type::float64;
  std::string cell_;
};

}  // namespace wiremill::quantile
