#include "support/scan_run.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace wiremill::test {

PatternList list_of(const std::vector<Bytes>& patterns) {
  PatternList list;
  for (const Bytes& pattern : patterns) list.add(pattern);
  return list;
}

std::vector<Match> naive_search(const std::vector<Bytes>& patterns, Bytes text, bool ignore_case) {
  if (ignore_case) text = lower_case(text);
  std::vector<Match> matches;
  for (u32 index = 0; index < patterns.size(); ++index) {
    const Bytes pattern = ignore_case ? lower_case(patterns[index]) : patterns[index];
    for (std::size_t at = text.find(pattern); at != Bytes::npos; at = text.find(pattern, at + 1))
      matches.push_back({.offset = at, .pattern = index});
  }
  std::ranges::sort(matches);
  return matches;
}

ScanRun read_all(scanning::Engine& engine) {
  ScanRun run;
  while (const std::optional<Table> table = engine.next()) append_rows(*table, run.rows);
  run.stats = engine.stats();
  return run;
}

ScanRun Scanning::scan(const std::vector<Bytes>& patterns, const std::vector<CaptureInput>& inputs) const {
  const Context where = context();
  scanning::Engine engine(where, Matcher(where, list_of(patterns), matcher_options), inputs, options, limits);
  EXPECT_EQ(engine.stats().device, GetParam());
  return read_all(engine);
}

}  // namespace wiremill::test
