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

/// A place in a file that may hold an atom.
struct AtomHit {
  u32 atom;
  /// The atom is so common here that later places are not listed.
  bool and_beyond;
  u64 at;

  auto operator<=>(const AtomHit& other) const {
    return std::pair(atom, at) <=> std::pair(other.atom, other.at);
  }
  bool operator==(const AtomHit&) const = default;
};

/// Those of the atoms from `begin` and before `end`, out of a sorted list.
std::span<const AtomHit> hits_of(std::span<const AtomHit> hits, u32 begin, u32 end);

/// Atoms, numbered from 0, each with the bytes around it as its guard.
class AtomList {
 public:
  void add(const Run& run, Atom atom);
  void append(const AtomList& other);

  [[nodiscard]] u32 size() const { return static_cast<u32>(ends_.size()); }

  /// Null if there are none.
  [[nodiscard]] std::unique_ptr<scanning::Automaton> compile(ThreadPool& pool) const;

 private:
  std::string bytes_;
  std::vector<std::size_t> ends_;
  scanning::Guards guards_;
  bool ignores_case_ = false;
};

}  // namespace wiremill::signature
