#pragma once

#include <mutex>

#include "core/resources.hpp"
#include "scan/anchor.hpp"
#include "scan/plan.hpp"
#include "scan/tails.hpp"
#include "scan/tangles.hpp"
#include "wiremill/matcher.hpp"

namespace wiremill::scanning {

/// Drops the bit that tells the cases of a letter apart.
inline constexpr u8 all_but_case = 0xdf;

/// One for each pattern, or none. Guarded patterns must be too short to be tangled.
struct Guards {
  std::vector<Guard> guards;
  std::vector<Guard::Word> words;
};

/// Compiles patterns, and owns their tables.
class Automaton {
 public:
  Automaton(ThreadPool& pool, PatternList patterns, bool ignore_case, const Guards& guards = {});

  [[nodiscard]] const PatternList& patterns() const { return patterns_; }
  [[nodiscard]] u32 longest() const { return longest_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const std::optional<Anchor>& anchor() const { return anchor_; }
  [[nodiscard]] const Tangles& tangles() const { return tangles_; }
  [[nodiscard]] const Tables& tables() const { return tables_; }
  [[nodiscard]] std::size_t table_bytes() const { return table_bytes_; }

  /// Copies them there on the first call. Throws DeviceError.
  [[nodiscard]] Tables tables_on_gpu(Resources& resources) const;

 private:
  std::size_t place_filters();
  [[nodiscard]] u32 tier_of(std::size_t length) const;
  [[nodiscard]] std::vector<Tail> choose_spans(ThreadPool& pool, const Rarity& rarity,
                                               const std::vector<u8>& bytes) const;
  [[nodiscard]] Tail tail_of(u32 pattern, std::size_t size, const Rarity& rarity, Rarity::Odds& odds,
                             const std::vector<u8>& bytes) const;
  void untangle(std::vector<Tail>& tails, const Rarity& rarity, const std::vector<u8>& bytes);
  void mark_filters(std::span<const Tail> tails, u32* words);
  void fill_edges(const Forest& forest, Edge* edges) const;

  PatternList patterns_;
  u32 longest_ = 0;
  Plan plan_;
  std::optional<Anchor> anchor_;
  Tangles tangles_;
  Tables tables_;
  /// All tables lie in one block, so that one copy moves them.
  Block block_;
  std::size_t table_bytes_ = 0;
  mutable std::mutex upload_mutex_;
  mutable Block gpu_block_;
};

}  // namespace wiremill::scanning
