#pragma once

#include "signature/clamav/file_type.hpp"
#include "signature/clamav/pattern.hpp"

namespace wiremill::signature::clamav {

/// Where a match must start.
struct Offset {
  enum class Base : u8 { anywhere, start, end, entry_point, section, last_section, within_section };

  /// Throws FormatError or Skipped.
  static Offset parse(std::string_view text, Target target);

  [[nodiscard]] bool needs_program() const { return base >= Base::entry_point; }

  /// Nothing if the file has no such place.
  [[nodiscard]] std::optional<Range> resolve(u64 file_size, const Program* program) const;

  Base base = Base::anywhere;
  u64 section = 0;
  i64 distance = 0;
  /// How much later it may start too.
  u64 slack = 0;
};

}  // namespace wiremill::signature::clamav
