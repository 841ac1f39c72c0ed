// Numbers and times from the cells of text tables.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/number_text.hpp"
#include "core/portable.hpp"
#include "core/time_text.hpp"
#include "wiremill/error.hpp"
#include "wiremill/table.hpp"

namespace wiremill {

enum class CellKind : u8 { empty, number, time, other };

/// IPv4 or IPv6. Some, such as 192.168.100.200, would pass for numbers with thousands separators.
bool is_address_text(std::string_view cell);

/// Of a cell without spaces around it.
CellKind kind_of_cell(std::string_view cell);

/// What most of the first cells that are not empty hold.
CellKind kind_of_cells(const Column& text, std::size_t rows);

bool has_a_number(const Column& text, std::size_t rows);

/// The message quotes the cell and gives the reason, as in "'12 ms' is no number".
class BadCell : public FormatError {
 public:
  BadCell(std::size_t row, const std::string& message) : FormatError(message), row(row) {}

  std::size_t row;
};

struct TypedCells {
  Type type = Type::int64;
  /// Has no validity if no cell is empty.
  Column column;
  std::shared_ptr<const void> storage;
};

/// Settles once what a table's spelling leaves open, and then reads its cells on any thread.
class CellReader {
 public:
  /// Judges by the text columns among `numbers` and `times` of the first batch. `decimal` is ".", "," or
  /// empty. Throws UsageError.
  CellReader(const Table& first, std::span<const std::size_t> numbers, std::span<const std::size_t> times,
             const std::string& decimal, const std::string& timezone);

  /// As int64 if all fit, else as uint64, else as float64. Unless the option says so, a point groups
  /// thousands only if one of these very cells proves it. Throws BadCell.
  [[nodiscard]] TypedCells numbers(const Column& text, std::size_t rows) const;

  /// As timestamp, or as local_time if neither the first batch nor an option names a zone. Throws BadCell.
  [[nodiscard]] TypedCells times(const Column& text, std::size_t rows) const;

 private:
  void observe_times(const Column& text, std::size_t rows);

  DecimalMark mark_;
  bool has_decimal_option_;
  TimeResolver resolver_;
  bool has_zone_option_;
  bool names_zone_;
};

}  // namespace wiremill
