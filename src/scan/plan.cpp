#include "scan/plan.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace wiremill::scanning {
namespace {

/// Longer patterns allow no other shape than this length does.
constexpr u32 longest_span = max_gram_bytes + max_stride - 1;
constexpr double impossible = std::numeric_limits<double>::infinity();

/// Some patterns under one choice of gram and stride.
struct Load {
  double patterns = 0;
  /// Summed over them: the odds that a place in the text holds one of their grams, or their span.
  double gram_odds = 0;
  double span_odds = 0;

  void add(const Load& other) {
    patterns += other.patterns;
    gram_odds += other.gram_odds;
    span_odds += other.span_odds;
  }
};

std::vector<TierPlan> all_shapes() {
  std::vector<TierPlan> shapes;
  for (u32 stride = 1; stride <= max_stride; stride *= 2) {
    for (u32 gram_bytes = 1; gram_bytes <= max_gram_bytes; ++gram_bytes)
      shapes.push_back({.gram_bytes = gram_bytes, .stride = stride});
  }
  return shapes;
}

/// By length and then by shape, from a sample of each length.
using Loads = std::array<std::vector<Load>, longest_span + 1>;

Loads measure_loads(const PatternList& patterns, const Rarity& rarity, const std::vector<TierPlan>& shapes) {
  constexpr std::size_t sample_size = 256;
  constexpr std::size_t sampled_bytes = 128;
  const auto length_of = [&](std::size_t index) {
    return smaller<std::size_t>(patterns.bytes(index).size(), longest_span);
  };
  std::array<std::size_t, longest_span + 1> counts{};
  for (std::size_t index = 0; index < patterns.size(); ++index) ++counts[length_of(index)];
  Loads loads;
  loads.fill(std::vector<Load>(shapes.size()));
  std::array<std::size_t, longest_span + 1> seen{};
  Rarity::Odds odds;
  for (std::size_t index = 0; index < patterns.size(); ++index) {
    const std::size_t length = length_of(index);
    const std::size_t step = divide_up(counts[length], sample_size);
    if (seen[length]++ % step != 0) continue;
    const auto weight = static_cast<double>(smaller(step, counts[length] + 1 - seen[length]));
    odds.assess(rarity, patterns.bytes(index).substr(0, sampled_bytes));
    for (std::size_t shape = 0; shape < shapes.size(); ++shape) {
      const TierPlan& tier = shapes[shape];
      if (tier.span() > length) continue;
      const auto span = odds.rarest_span(tier.gram_bytes, tier.stride);
      loads[length][shape].add({.patterns = weight,
                                .gram_odds = weight * span.odds,
                                .span_odds = weight * odds.of_gram(span.at, tier.span())});
    }
  }
  return loads;
}

/// For one look-up among many under way, in a filter of this size.
double probe_cycles(u32 words) {
  const double kib = static_cast<double>(words * sizeof(u32)) / 1024;
  if (kib <= 16) return 1.3;
  return kib <= 256 ? 1.3 + 0.1 * std::log2(kib / 16) : 1.7 * std::pow(kib / 256, 0.35);
}

double tier_cycles(const TierPlan& tier, const Load& load) {
  constexpr double candidate_cycles = 10;
  constexpr double span_cycles = 10;
  constexpr double walk_cycles = 200;
  // A few bytes have only so many values, however many patterns share them.
  const double grams = smaller(load.patterns * tier.stride, std::pow(256.0, tier.gram_bytes));
  const double per_word = grams / tier.filter_words;
  // Two bits of 32, in words whose loads follow Poisson's law.
  const double false_share = 1 - 2 * std::exp(-per_word / 16) + std::exp(-per_word * 0.12);
  const double passed = 1 - (1 - false_share) * std::exp(-load.gram_odds);
  return (probe_cycles(tier.filter_words) + passed * (candidate_cycles + span_cycles * tier.stride)) /
             tier.stride +
         (1 - std::exp(-load.span_odds)) * walk_cycles;
}

/// The best single tier for the lengths from `begin` and before `end`.
Plan best_tier(const Loads& loads, const std::vector<TierPlan>& shapes, u32 begin, u32 end) {
  constexpr u32 min_filter_words = 1U << 10;
  constexpr u32 max_filter_words = 1U << 24;
  Plan best{.tiers = {}, .cycles = impossible};
  for (std::size_t shape = 0; shape < shapes.size(); ++shape) {
    TierPlan tier = shapes[shape];
    if (tier.span() > begin) continue;
    tier.shortest = begin;
    Load load;
    for (u32 length = begin; length < end; ++length) load.add(loads[length][shape]);
    const auto most_useful = larger<double>(min_filter_words, 32 * load.patterns * tier.stride);
    for (u32 words = min_filter_words; words <= max_filter_words && words <= most_useful; words *= 2) {
      tier.filter_words = words;
      if (const double cycles = tier_cycles(tier, load); cycles < best.cycles)
        best = {.tiers = {tier}, .cycles = cycles};
    }
  }
  return best;
}

}  // namespace

Plan make_plan(const PatternList& patterns, const Rarity& rarity) {
  const std::vector<TierPlan> shapes = all_shapes();
  const Loads loads = measure_loads(patterns, rarity, shapes);
  // best[length] serves the patterns of that length and more.
  std::array<Plan, longest_span + 2> best;
  for (u32 begin = longest_span; begin >= 1; --begin) {
    if (loads[begin].front().patterns == 0) {
      best[begin] = best[begin + 1];
      continue;
    }
    best[begin].cycles = impossible;
    for (u32 end = begin + 1; end <= longest_span + 1; ++end) {
      const Plan& rest = best[end];
      if (rest.tiers.size() == max_tiers) continue;
      Plan plan = best_tier(loads, shapes, begin, end);
      plan.cycles += rest.cycles;
      plan.tiers.insert(plan.tiers.end(), rest.tiers.begin(), rest.tiers.end());
      if (plan.cycles < best[begin].cycles) best[begin] = std::move(plan);
    }
  }
  return best[1];
}

}  // namespace wiremill::scanning
