#include "scan/anchor.hpp"

#include <algorithm>
#include <numeric>

#include "scan/rarity.hpp"

namespace wiremill::scanning {
namespace {

constexpr std::size_t pair_bytes = 2;
constexpr std::size_t longest_pattern = 512;

/// Those that every pattern has, with a pair after them.
std::bitset<256> shared_bytes(const PatternList& patterns, std::span<const Tail> tails, u8 byte_mask) {
  std::bitset<256> shared;
  shared.set();
  for (std::size_t index = 0; index < tails.size() && shared.any(); ++index) {
    const std::string_view pattern =
        patterns.bytes(tails[index].leaf.pattern).substr(0, tails[index].leaf.size);
    if (pattern.size() > longest_pattern) return {};
    std::bitset<256> own;
    for (std::size_t at = 0; at + pair_bytes < pattern.size(); ++at) own[pattern[at] & byte_mask] = true;
    shared &= own;
  }
  return shared;
}

Anchor anchor_on(u8 byte, const PatternList& patterns, std::span<const Tail> tails, u8 byte_mask) {
  Anchor anchor{.byte_mask = byte_mask, .byte = byte};
  for (const auto& [state, leaf, is_tangled] : tails) {
    const auto* const pattern = reinterpret_cast<const u8*>(patterns.bytes(leaf.pattern).data());
    // The last one, because names vary least at their ends.
    i32 at = static_cast<i32>(leaf.size - pair_bytes - 1);
    while ((pattern[at] & byte_mask) != byte) --at;
    anchor.pairs[anchor.pair_at(pattern + at)] = true;
    anchor.least_next = smaller<u8>(anchor.least_next, pattern[at + 1] & byte_mask);
    anchor.most_next = larger<u8>(anchor.most_next, pattern[at + 1] & byte_mask);
    anchor.before = larger<i32>(static_cast<i32>(anchor.before), at + leaf.offset);
    anchor.after =
        larger<i32>(static_cast<i32>(anchor.after), static_cast<i32>(max_stride) - leaf.offset - at);
  }
  return anchor;
}

}  // namespace

std::optional<Anchor> find_anchor(const PatternList& patterns, std::span<const Tail> tails, u8 byte_mask) {
  constexpr double most_odds = 0.002;
  const std::bitset<256> shared = shared_bytes(patterns, tails, byte_mask);
  const std::array<float, 256> usual = usual_shares(byte_mask);
  std::optional<Anchor> best;
  double best_odds = most_odds;
  int tries_left = 4;
  std::array<u8, 256> by_rarity{};
  std::iota(by_rarity.begin(), by_rarity.end(), 0);
  std::ranges::stable_sort(by_rarity, {}, [&](u8 byte) { return usual[byte]; });
  for (const u8 byte : by_rarity) {
    if (!shared[byte] || tries_left-- <= 0) continue;
    const Anchor anchor = anchor_on(byte, patterns, tails, byte_mask);
    double odds = 0;
    for (std::size_t pair = 0; pair < anchor.pairs.size(); ++pair) {
      if (anchor.pairs[pair]) odds += usual[byte] * usual[pair >> 8] * usual[pair & 0xff];
    }
    if (odds >= best_odds) continue;
    best = anchor;
    best_odds = odds;
  }
  return best;
}

}  // namespace wiremill::scanning
