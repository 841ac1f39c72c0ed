// The values whose quantiles are wanted, wherever they lie.
#pragma once

#include <span>
#include <vector>

#include "core/spill_file.hpp"
#include "core/types.hpp"
#include "wiremill/quantile.hpp"

namespace wiremill::quantile {

constexpr bool is_time(Type type) { return type == Type::timestamp || type == Type::local_time; }

/// What values are selected as: float32, float64, int64 or uint64.
constexpr Type working_type(Type type) {
  return type == Type::float32 || type == Type::float64 || type == Type::uint64 ? type : Type::int64;
}

/// What they are counted as in a sketch.
constexpr Type real_type(Type type) { return type == Type::float32 ? type : Type::float64; }

template <class Visit>
auto visit_working(Type type, Visit visit) {
  if (type == Type::int64) return visit(i64{});
  return type == Type::uint64 ? visit(u64{}) : visit_real(type, visit);
}

/// Values of a number type, in memory or, without nulls or gaps, in a file.
struct Piece {
  Values values;
  const SpillFile* file = nullptr;
  u64 offset = 0;

  [[nodiscard]] Piece slice(std::size_t first, std::size_t count) const;

  /// Those that are not null, on the host. They are put in `room` unless they lie in memory as they are
  /// needed.
  template <class T>
  [[nodiscard]] std::span<const T> load(T* room) const;

  template <class T>
  T* copy_to(T* out) const {
    const std::span<const T> loaded = load(out);
    return loaded.data() == out ? out + loaded.size() : std::copy(loaded.begin(), loaded.end(), out);
  }
};

/// Times become their integers.
Piece piece_of(Values values);

/// The most values that a thread loads at once. They stay in its cache.
inline constexpr std::size_t step_values = std::size_t{32} << 10;

struct Series {
  /// Cuts what is on the host into steps.
  Series(std::span<const Piece> given, Type type);

  [[nodiscard]] u64 size() const { return starts.back(); }

  Type type;
  Device device = Device::cpu;
  std::vector<Piece> pieces;
  /// How many values that are not null precede each piece, and the end.
  std::vector<u64> starts{0};
  u64 nulls = 0;
};

}  // namespace wiremill::quantile
