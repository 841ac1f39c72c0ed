#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace wiremill {

enum class Type : std::uint8_t {
  int16,
  int32,
  int64,
  float64,
  timestamp,  ///< int64 nanoseconds since 1970, UTC
  address,    ///< AddressBytes
  label,      ///< uint8 index into Field::labels
};

/// An IPv6 address in network order. IPv4 is held as ::ffff:a.b.c.d.
using AddressBytes = std::array<std::uint8_t, 16>;

/// Bytes that one value takes.
std::size_t width_of(Type type);

struct Field {
  std::string name;
  Type type = Type::int64;
  bool nullable = false;
  std::vector<std::string> labels;

  bool operator==(const Field&) const = default;
};

using Schema = std::vector<Field>;

/// One column's buffers, in Arrow's layout. A null's value is zero.
struct Column {
  const void* values = nullptr;
  /// One bit a row, set where the row has a value. Absent if the field is not nullable.
  const std::uint8_t* validity = nullptr;

  [[nodiscard]] bool has_value(std::size_t row) const {
    return validity == nullptr || (validity[row / 8] >> (row % 8) & 1) != 0;
  }

  template <class T>
  [[nodiscard]] const T& at(std::size_t row) const {
    return static_cast<const T*>(values)[row];
  }
};

/// An immutable batch of rows. Copies share the memory.
class Table {
 public:
  /// `storage` keeps the columns' buffers alive.
  Table(std::shared_ptr<const Schema> schema, std::size_t rows, std::vector<Column> columns,
        std::shared_ptr<const void> storage);

  [[nodiscard]] const Schema& schema() const { return *schema_; }
  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] const Column& column(std::size_t index) const { return columns_[index]; }

  /// Throws UsageError if no column has this name.
  [[nodiscard]] std::size_t index_of(std::string_view name) const;

  /// Throws UsageError if no column has this name, or if its values are not as wide as T.
  template <class T>
  [[nodiscard]] std::span<const T> values(std::string_view name) const {
    return {static_cast<const T*>(checked_values(name, sizeof(T))), rows_};
  }

  /// A value as CSV spells it; empty for null.
  [[nodiscard]] std::string text(std::size_t column, std::size_t row) const;

 private:
  [[nodiscard]] const void* checked_values(std::string_view name, std::size_t width) const;

  std::shared_ptr<const Schema> schema_;
  std::size_t rows_;
  std::vector<Column> columns_;
  std::shared_ptr<const void> storage_;
};

/// Yields a table one batch at a time.
class TableSource {
 public:
  virtual ~TableSource() = default;
  [[nodiscard]] virtual const Schema& schema() const = 0;
  /// The next batch, never an empty one, or nothing at the end.
  virtual std::optional<Table> next() = 0;
};

/// Takes a table one batch at a time. Destroying a sink before finish() abandons its output.
class TableSink {
 public:
  virtual ~TableSink() = default;
  virtual void write(const Table& table) = 0;
  virtual void finish() = 0;
};

}  // namespace wiremill
