#pragma once

#include "signature/clamav/body.hpp"
#include "signature/subject.hpp"

namespace wiremill::signature::clamav {

/// A trial's file as ClamAV sees it. Its headers are read once, and only if a signature asks.
class TypedFile {
 public:
  explicit TypedFile(Trial& trial) : trial(trial) {}

  Target target();
  /// Null if it is none.
  const Program* program();

  Trial& trial;

 private:
  std::optional<Target> target_;
  std::optional<Program> program_;
  bool has_read_program_ = false;
};

/// `hits` are those of the body's atoms, which are numbered from `first_atom`.
bool holds(const Body& body, std::span<const AtomHits> hits, u32 first_atom, TypedFile& file);

}  // namespace wiremill::signature::clamav
