#pragma once

#include <optional>

#include "core/resources.hpp"
#include "signature/clamav/database.hpp"
#include "signature/yara/judge.hpp"

namespace wiremill::signature {

/// What stands behind Signatures. One automaton holds the atoms of both kinds.
struct Compiled {
  Compiled(ThreadPool& pool, const SignatureSources& sources);

  void judge(Trial& trial) const;

  std::vector<std::string> files;
  std::map<std::string, u64> skipped;
  u64 size = 0;
  std::optional<clamav::Database> database;
  std::optional<yara::RuleSet> rules;
  std::optional<yara::Judge> rule_judge;
  Filter filter;
};

}  // namespace wiremill::signature
