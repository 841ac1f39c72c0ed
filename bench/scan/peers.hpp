#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "core/resources.hpp"
#include "wiremill/matcher.hpp"

struct hs_database;

namespace wiremill::bench {

/// How often each pattern occurs.
using Counts = std::vector<u64>;

/// In block mode, with its interface for plain literals.
class Hyperscan {
 public:
  explicit Hyperscan(const PatternList& patterns);

  [[nodiscard]] Counts count(ThreadPool& pool, std::string_view text) const;

 private:
  std::shared_ptr<hs_database> database_;
  std::size_t patterns_;
  std::size_t longest_ = 0;
};

/// The textbook Aho-Corasick automaton, with 256 transitions in every state, on one thread.
class FullTable {
 public:
  /// The patterns must all differ.
  explicit FullTable(const PatternList& patterns);

  [[nodiscard]] Counts count(std::string_view text) const;

 private:
  static constexpr u32 none = ~0U;

  [[nodiscard]] u32* row(u32 state) const {
    return reinterpret_cast<u32*>(table_.get()) + std::size_t{256} * state;
  }

  Block table_;
  /// For each state, the longest pattern that ends there; for each pattern, the longest that ends it.
  std::vector<u32> outputs_{none};
  std::vector<u32> suffixes_;
};

}  // namespace wiremill::bench
