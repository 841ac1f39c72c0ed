// The calls to libyara.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "signature/content.hpp"
#include "signature/yara/needles.hpp"
#include "wiremill/signature.hpp"

struct YR_RULES;  // NOLINT(readability-identifier-naming): libyara's.

namespace wiremill::signature::yara {

struct Text {
  /// For messages and includes.
  std::string path;
  std::string name_space;
  std::string text;
};

using Externals = std::map<std::string, YaraValue>;

struct RuleFacts {
  std::string name;
  std::string name_space;
  /// Between spaces.
  std::string tags;
  /// A JSON object, or empty.
  std::string meta;
  bool is_private = false;
  bool is_global = false;
  std::vector<std::string> string_names;
  std::vector<String> strings;
};

/// Of every rule, in order. Throws FormatError with the file and the line, or UsageError.
std::vector<RuleFacts> describe(std::span<const Text> texts, const Externals& externals);

struct Stretch {
  u64 begin;
  u64 end;

  auto operator<=>(const Stretch&) const = default;
};

/// Rules by their numbers.
struct Outcome {
  /// Without the private ones.
  std::vector<u32> matched;
  /// libyara has stopped counting one of their strings.
  std::vector<u32> flooded;
};

/// Compiled rules. Safe on any thread.
class Verifier {
 public:
  /// Modules take a file's first block for all of it.
  Verifier(std::span<const Text> texts, const Externals& externals, bool has_modules);

  /// Looks for strings only in the stretches, which are sorted and apart; conditions see the whole file.
  /// Throws as the view does, or FormatError.
  [[nodiscard]] Outcome run(View& view, std::span<const Stretch> stretches) const;

 private:
  std::shared_ptr<YR_RULES> rules_;
  bool has_modules_;
};

}  // namespace wiremill::signature::yara
