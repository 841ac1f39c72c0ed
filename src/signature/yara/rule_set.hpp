#pragma once

#include <list>
#include <string>
#include <vector>

#include "signature/yara/condition.hpp"
#include "signature/yara/library.hpp"

namespace wiremill::signature::yara {

/// Where libyara must look for one string.
struct Sought {
  /// Around the hits of these atoms.
  u32 first_atom = 0;
  u32 end_atom = 0;
  u64 longest = 0;
  /// Or else here.
  std::optional<u64> place;
  bool needs_whole_file = false;
};

struct Rule {
  RuleFacts facts;
  std::string text;
  Condition condition;
  u32 name_space = 0;
  std::vector<Sought> strings;
  u32 end_atom = 0;
  std::vector<std::string_view> modules;
  /// The rules that its condition names, and those that name it.
  std::vector<u32> needs;
  std::vector<u32> needed_by;
  bool needs_whole_file = false;
};

/// YARA's rules, in their order, and what the filter knows of each.
class RuleSet {
 public:
  /// Adds its atoms to the list, and its files to `paths_read`. Throws FormatError, IoError or UsageError.
  RuleSet(std::span<const YaraSource> sources, Externals externals, AtomList& atoms,
          std::vector<std::string>& paths_read);
  RuleSet(const RuleSet&) = delete;
  RuleSet& operator=(const RuleSet&) = delete;

  struct NameSpace {
    std::string name;
    std::vector<std::string_view> imports;
    std::map<std::string_view, u32> rules;
    std::vector<u32> globals;
  };

  /// With all that they need, the global rules included; sorted.
  [[nodiscard]] std::vector<u32> closure_of(std::span<const u32> chosen) const;

  /// Its rules have the order of `closure`.
  [[nodiscard]] Verifier compile(std::span<const u32> closure) const;

  std::vector<Rule> rules;
  std::vector<NameSpace> name_spaces;
  /// Those that may hold without a hit.
  std::vector<u32> always;
  u32 first_atom;

 private:
  void add(RuleFacts facts, const RuleText& text, u32 name_space, AtomList& atoms);
  void link(Rule& rule, const RuleText& text, const Names& names);
  void list_atoms(Rule& rule, AtomList& atoms);

  Externals externals_;
  std::list<std::string> texts_;
  /// Of each rule, without a hit.
  std::vector<Value> values_;
};

}  // namespace wiremill::signature::yara
