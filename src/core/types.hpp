// What each column type is, in every vocabulary.
#pragma once

#include <array>
#include <string_view>

#include "core/portable.hpp"
#include "wiremill/error.hpp"
#include "wiremill/table.hpp"

namespace wiremill {

struct TypeTraits {
  std::string_view name;
  std::size_t width;
  const char* arrow_format;
};

// NOLINTBEGIN(modernize-use-designated-initializers)
inline constexpr std::array<TypeTraits, 15> type_traits{{
    {"int8", 1, "c"},
    {"int16", 2, "s"},
    {"int32", 4, "i"},
    {"int64", 8, "l"},
    {"uint8", 1, "C"},
    {"uint16", 2, "S"},
    {"uint32", 4, "I"},
    {"uint64", 8, "L"},
    {"float32", 4, "f"},
    {"float64", 8, "g"},
    {"timestamp", 8, "tsn:UTC"},
    {"local time", 8, "tsn:"},
    {"address", sizeof(AddressBytes), "u"},
    {"label", 1, "u"},
    {"text", 1, "u"},
}};
// NOLINTEND(modernize-use-designated-initializers)

inline const TypeTraits& traits_of(Type type) { return type_traits[static_cast<std::size_t>(type)]; }

/// Not for text.
inline std::size_t row_bytes(const Field& field) {
  return traits_of(field.type).width * larger(field.list_size, 1U);
}

/// Calls visit with a zero of the C++ type behind a numeric type.
template <class Visit>
WIREMILL_HD_INLINE auto visit_number(Type type, Visit visit) {
  switch (type) {
    case Type::int8: return visit(i8{});
    case Type::int16: return visit(i16{});
    case Type::int32: return visit(i32{});
    case Type::int64: return visit(i64{});
    case Type::uint8: return visit(u8{});
    case Type::uint16: return visit(u16{});
    case Type::uint32: return visit(u32{});
    case Type::uint64: return visit(u64{});
    case Type::float32: return visit(float{});
    default: return visit(double{});
  }
}

/// For float32 and float64.
template <class Visit>
auto visit_real(Type type, Visit visit) {
  return type == Type::float32 ? visit(float{}) : visit(double{});
}

/// Of a table on the host, without its validity.
inline std::size_t bytes_of(const Table& table) {
  std::size_t bytes = 0;
  for (std::size_t index = 0; const Field& field : table.schema()) {
    const Column& column = table.column(index++);
    bytes += field.type == Type::text
                 ? column.offsets[table.rows()] - column.offsets[0] + table.rows() * sizeof(i32)
                 : table.rows() * row_bytes(field);
  }
  return bytes;
}

inline void require_on_host(const Table& table) {
  if (table.device() != Device::cpu)
    throw UsageError("the table is in GPU memory, where the host cannot read it");
}

inline void require_writable(const Table& table, const Schema& schema) {
  require_on_host(table);
  if (table.schema() != schema)
    throw UsageError("a batch does not have the schema that the writer was opened with");
}

}  // namespace wiremill
