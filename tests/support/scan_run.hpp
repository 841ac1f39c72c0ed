// Running a scan, and what its result should be.
#pragma once

#include "scan/engine.hpp"
#include "support/flow_run.hpp"

namespace wiremill::test {

PatternList list_of(const std::vector<Bytes>& patterns);

std::vector<Match> naive_search(const std::vector<Bytes>& patterns, Bytes text, bool ignore_case = false);

struct ScanRun {
  std::vector<Row> rows;
  ScanStats stats;
};

class Scanning : public OnEachDevice {
 protected:
  [[nodiscard]] Context context() const {
    return Context({.device = GetParam(), .threads = settings.threads});
  }
  [[nodiscard]] ScanRun scan(const std::vector<Bytes>& patterns,
                             const std::vector<CaptureInput>& inputs) const;

  MatcherOptions matcher_options;
  ScanOptions options;
  scanning::Limits limits;
};

ScanRun read_all(scanning::Engine& engine);

}  // namespace wiremill::test
