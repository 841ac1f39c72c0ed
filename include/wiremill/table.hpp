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

#include "wiremill/context.hpp"

namespace wiremill {

enum class Type : std::uint8_t {
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float32,
  float64,
  timestamp,   ///< int64 nanoseconds since 1970, UTC
  local_time,  ///< As timestamp, on a clock whose zone is not known
  address,     ///< AddressBytes
  label,       ///< uint8 index into Field::labels
  text,        ///< UTF-8, divided by Column::offsets
};

constexpr bool is_number(Type type) { return type <= Type::float64; }

std::string_view name_of(Type type);

/// An IPv6 address in network order. IPv4 is held as ::ffff:a.b.c.d.
using AddressBytes = std::array<std::uint8_t, 16>;

/// Bytes that one value takes; for text, one character.
std::size_t width_of(Type type);

struct Field {
  std::string name;
  Type type = Type::int64;
  bool nullable = false;
  std::vector<std::string> labels;
  /// If not 0, each row is a list of this many numbers, and neither the list nor an item is ever null.
  std::uint32_t list_size = 0;

  bool operator==(const Field&) const = default;
};

using Schema = std::vector<Field>;

/// One column's buffers, in Arrow's layout. In the tables that wiremill makes, a null's value is zero.
struct Column {
  const void* values = nullptr;
  /// One bit a row, set where the row has a value. May be absent if every row has one.
  const std::uint8_t* validity = nullptr;
  /// For text: where each row starts in `values`, and where the last one ends.
  const std::int32_t* offsets = nullptr;
  /// The first row's bit in `validity`.
  std::uint8_t first_bit = 0;

  [[nodiscard]] constexpr bool has_value(std::size_t row) const {
    return validity == nullptr || (validity[(first_bit + row) / 8] >> ((first_bit + row) % 8) & 1) != 0;
  }

  [[nodiscard]] std::string_view text_at(std::size_t row) const {
    return {static_cast<const char*>(values) + offsets[row],
            static_cast<std::size_t>(offsets[row + 1] - offsets[row])};
  }

  template <class T>
  [[nodiscard]] const T& at(std::size_t row) const {
    return static_cast<const T*>(values)[row];
  }
};

/// Throws UsageError, with the names that come closest, if no field has this name.
std::size_t index_of(const Schema& schema, std::string_view name);

/// An immutable batch of rows. Copies share the memory.
class Table {
 public:
  /// `storage` keeps the columns' buffers alive.
  Table(std::shared_ptr<const Schema> schema, std::size_t rows, std::vector<Column> columns,
        std::shared_ptr<const void> storage, Device device = Device::cpu);

  [[nodiscard]] const Schema& schema() const { return *schema_; }
  [[nodiscard]] std::size_t rows() const { return rows_; }
  /// Whose memory the buffers are in: cpu or gpu.
  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] const Column& column(std::size_t index) const { return columns_[index]; }

  /// Throws UsageError if no column has this name.
  [[nodiscard]] std::size_t index_of(std::string_view name) const {
    return wiremill::index_of(*schema_, name);
  }

  /// Throws UsageError if no column has this name, or if its values are not as wide as T.
  template <class T>
  [[nodiscard]] std::span<const T> values(std::string_view name) const {
    const auto bytes = checked_values(name, sizeof(T));
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  /// A value as CSV spells it, before any quoting; empty for null.
  [[nodiscard]] std::string text(std::size_t column, std::size_t row) const;

 private:
  [[nodiscard]] std::span<const std::byte> checked_values(std::string_view name, std::size_t width) const;

  std::shared_ptr<const Schema> schema_;
  std::size_t rows_;
  std::vector<Column> columns_;
  std::shared_ptr<const void> storage_;
  Device device_;
};

/// Yields a table one batch at a time.
class TableSource {
 public:
  virtual ~TableSource() = default;
  [[nodiscard]] virtual const Schema& schema() const = 0;
  /// Before the first batch: says which columns are needed, in rising order. A source that gains by it drops
  /// the others from its schema.
  virtual void narrow(std::span<const std::size_t> /*columns*/) {}
  /// The next batch, never an empty one, or nothing at the end.
  virtual std::optional<Table> next() = 0;
  /// For messages: where a row of the latest batch stands in the source, counted from 1.
  [[nodiscard]] virtual std::uint64_t row_number(std::size_t row) const = 0;
};

/// Takes a table one batch at a time. Destroying a sink before finish() abandons its output.
class TableSink {
 public:
  virtual ~TableSink() = default;
  virtual void write(const Table& table) = 0;
  virtual void finish() = 0;
};

}  // namespace wiremill
