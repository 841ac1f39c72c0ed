// Signatures of a file's bytes. A line of .ndb or .db is one with a single subsignature.
#pragma once

#include <memory>
#include <variant>

#include "signature/archive.hpp"
#include "signature/clamav/formula.hpp"
#include "signature/clamav/regex.hpp"

namespace wiremill::signature::clamav {

/// One pattern, or its plain and its wide form.
using Forms = std::vector<Pattern>;

struct TriggeredRegex {
  Formula trigger;
  std::unique_ptr<Regex> regex;
};

/// Of a binary number near another subsignature's last match.
struct NumberTest {
  u64 subsignature = 0;
  i64 distance = 0;
  u64 bytes = 0;
  bool is_big_endian = false;
  /// '<', '>' or '=', each with its number.
  std::vector<std::pair<char, i64>> tests;
};

struct Subsignature {
  /// None unless it is a pattern.
  [[nodiscard]] std::span<const Pattern> forms() const {
    const auto* const all = std::get_if<Forms>(&test);
    return all != nullptr ? *all : std::span<const Pattern>();
  }

  Offset offset;
  std::variant<Forms, TriggeredRegex, NumberTest> test;
};

struct Body {
  enum class Format : u8 { db, ndb, ldb };

  /// The same line always gives the same atoms. Throws FormatError or Skipped.
  Body(std::string_view line, Format format);

  void add_atoms(AtomList& atoms) const;

  /// The subsignatures that may match, if of those with atoms only these do.
  [[nodiscard]] Members possible(Members with_hits) const;

  /// Whether it may hold for a file without any of its atoms.
  [[nodiscard]] bool needs_no_hit() const { return formula.may_hold(possible(0)); }

  std::string_view name;
  Target target = Target::any;
  Range file_size{.most = unbounded};
  std::optional<Range> entry_point;
  std::optional<Range> sections;
  /// The archives around the file, from the nearest outwards. Nothing stands for any kind.
  std::vector<std::optional<Packing>> containers;
  bool is_outermost = false;
  Formula formula;
  std::vector<Subsignature> subsignatures;

 private:
  void read_plain(std::span<const std::string_view> fields);
  void read_logical(std::span<const std::string_view> fields);
  void read_attribute(std::string_view key, std::string_view value);
  void list_anchors(bool weak_too);
};

}  // namespace wiremill::signature::clamav
