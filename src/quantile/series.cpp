#include "quantile/series.hpp"

#include <algorithm>

#include "core/nulls.hpp"

namespace wiremill::quantile {
namespace {

template <class T, class Stored>
std::size_t convert(const Values& values, T* out) {
  const auto* stored = static_cast<const Stored*>(values.column.values);
  const std::size_t count = values.count;
  if (values.column.validity == nullptr && values.stride == 1) {
    std::transform(stored, stored + count, out, [](Stored value) { return static_cast<T>(value); });
    return count;
  }
  // Without the nulls at the end, nothing is written beyond the last value, where another thread may write.
  const Column column = values.column;
  std::size_t end = count;
  while (end != 0 && !column.has_value(end - 1)) --end;
  std::size_t kept = 0;
  for (std::size_t row = 0; row < end; ++row, stored += values.stride) {
    out[kept] = static_cast<T>(*stored);  // NOLINT(bugprone-signed-char-misuse)
    kept += column.has_value(row) ? 1 : 0;
  }
  return kept;
}

}  // namespace

Piece Piece::slice(std::size_t first, std::size_t count) const {
  Piece part = *this;
  part.values.count = count;
  const auto bytes = static_cast<std::ptrdiff_t>(first * traits_of(values.type).width) * values.stride;
  Column& column = part.values.column;
  if (file != nullptr) {
    part.offset += bytes;
  } else {
    column.values = static_cast<const std::byte*>(column.values) + bytes;
  }
  if (column.validity != nullptr) {
    column.validity += (column.first_bit + first) / 8;
    column.first_bit = (column.first_bit + first) % 8;
  }
  return part;
}

template <class T>
std::span<const T> Piece::load(T* room) const {
  return visit_number(values.type, [&]<class Stored>(Stored) -> std::span<const T> {
    constexpr bool is_same = std::is_same_v<Stored, T>;
    Values source = values;
    if (file != nullptr) {
      std::vector<Stored> raw(is_same ? 0 : values.count);
      const std::span into(is_same ? reinterpret_cast<Stored*>(room) : raw.data(), values.count);
      file->read(offset, std::as_writable_bytes(into));
      source.column.values = into.data();
      return {room, is_same ? values.count : convert<T, Stored>(source, room)};
    }
    if (is_same && values.stride == 1 && values.column.validity == nullptr)
      return {static_cast<const T*>(values.column.values), values.count};
    return {room, convert<T, Stored>(source, room)};
  });
}

template std::span<const float> Piece::load(float*) const;
template std::span<const double> Piece::load(double*) const;
template std::span<const i64> Piece::load(i64*) const;
template std::span<const u64> Piece::load(u64*) const;

Piece piece_of(Values values) {
  if (is_time(values.type)) values.type = Type::int64;
  return {.values = values};
}

Series::Series(std::span<const Piece> given, Type type) : type(type) {
  for (const Piece& whole : given) {
    device = whole.values.device;
    const std::size_t step = device == Device::gpu ? whole.values.count : step_values;
    for (std::size_t first = 0; first < whole.values.count; first += step) {
      Piece piece = whole.slice(first, smaller(step, whole.values.count - first));
      const std::size_t missing = count_nulls(piece.values.column, piece.values.count);
      nulls += missing;
      if (missing == piece.values.count) continue;
      if (missing == 0) piece.values.column.validity = nullptr;
      starts.push_back(size() + piece.values.count - missing);
      pieces.push_back(piece);
    }
  }
}

}  // namespace wiremill::quantile
