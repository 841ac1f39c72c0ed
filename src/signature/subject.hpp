#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "signature/archive.hpp"
#include "signature/atoms.hpp"
#include "signature/hits.hpp"
#include "wiremill/error.hpp"

namespace wiremill::signature {

/// A file, or a member of an archive.
struct Subject {
  u32 input = 0;
  /// Among the input's subjects. The file itself has 0.
  u64 number = 0;
  /// The names from the outermost archive's member inwards, joined by '!'.
  std::string member;
  Content content;
  Packing packing = Packing::none;
  /// The archive that holds it.
  std::shared_ptr<const Subject> parent;
};

/// What a finding says of its rule. The texts last as long as the compiled signatures.
struct RuleLabel {
  std::string_view name;
  std::string_view name_space;
  std::string_view tags;
  std::string_view meta;
};

/// An error in one subject is noted, and only a cancellation ends the scan.
template <class Work, class Note>
bool succeeds(const Work& work, const Note& note) {
  try {
    work();
    return true;
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    note(error);
    return false;
  }
}

/// One subject before the signatures.
struct Trial {
  const Subject& subject;
  View view;
  /// By atom.
  std::span<const AtomHits> hits;

  std::vector<RuleLabel> findings;
  /// The first reason why a rule could not be decided.
  std::string doubt;
  u64 bytes_verified = 0;

  /// Runs one rule's test. If that fails, it says so, and the others go on.
  template <class Test>
  bool attempt(const Test& test) {
    return succeeds(test, [this](const Error& error) {
      if (doubt.empty()) doubt = error.what();
    });
  }
};

}  // namespace wiremill::signature
