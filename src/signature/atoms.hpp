// An atom is a literal that every match of some signature holds. The matcher looks for all atoms at once.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "scan/automaton.hpp"

namespace wiremill::signature {

struct MaskedByte {
  /// Without the bits that the mask drops.
  u8 value = 0;
  u8 mask = 0;

  static MaskedByte exactly(u8 byte) { return {.value = byte, .mask = 0xff}; }

  [[nodiscard]] bool matches(u8 byte) const { return (byte & mask) == value; }
  /// A letter becomes one of either case.
  [[nodiscard]] MaskedByte in_any_case() const;
  /// What both have in common.
  [[nodiscard]] MaskedByte or_else(MaskedByte other) const;
};

/// Bytes that follow each other without a gap of varying size.
using Run = std::vector<MaskedByte>;

/// A zero after each byte, as in UTF-16.
Run widened(const Run& run);

/// A stretch of a run.
struct Atom {
  u32 at = 0;
  u32 size = 0;
  /// A guess at how rare it is in programs and text: about one place in 2^bits holds it.
  float bits = 0;

  /// Whether it is rare enough that looking for it everywhere costs next to nothing.
  [[nodiscard]] bool is_strong() const { return size >= 4 && bits >= 16; }
};

/// Of size 0 if the run has no fixed byte.
Atom best_atom(const Run& run);

/// Atoms that are equal, guards included, are one pattern of the matcher.
struct Filter {
  static constexpr u32 none = ~0U;

  /// Null if there are no atoms.
  std::unique_ptr<scanning::Automaton> automaton;
  /// By pattern.
  std::vector<u32> last_atoms;
  /// By atom.
  std::vector<u32> earlier_twins;
};

/// Atoms, numbered from 0, each with the bytes around it as its guard.
class AtomList {
 public:
  void add(const Run& run, Atom atom);
  /// Empties them.
  void append(std::span<AtomList* const> others);

  [[nodiscard]] u32 size() const { return static_cast<u32>(ends_.size()); }

  [[nodiscard]] Filter compile(ThreadPool& pool) &&;

 private:
  [[nodiscard]] std::string_view bytes_of(u32 atom) const;
  /// With `before`, it tells atoms apart.
  [[nodiscard]] std::string_view guard_bytes_of(u32 atom) const;

  std::string bytes_;
  std::vector<std::size_t> ends_;
  std::vector<u32> hashes_;
  scanning::Guards guards_;
  bool ignores_case_ = false;
};

}  // namespace wiremill::signature
