#include "scan/rarity.hpp"

#include <cmath>
#include <limits>
#include <numeric>

namespace wiremill::scanning {
namespace {

bool comes_in_runs(u8 byte, u8 byte_mask) { return byte == 0 || byte == ' ' || byte == byte_mask; }

/// The odds of a byte after some others, leaning on the shorter context's where counts are few. The pattern
/// itself was counted too, which says nothing about the text.
float blend(u32 with_byte, u32 context, float shorter) {
  constexpr float doubt = 8;
  const auto others = [](u32 count) { return static_cast<float>(count - smaller(count, 1U)); };
  return (others(with_byte) + doubt * shorter) / (others(context) + doubt);
}

}  // namespace

std::array<float, 256> usual_shares(u8 byte_mask) {
  constexpr std::string_view letters_by_use = "etaoinsrhldcumfpgwybvkxjqz";
  std::array<float, 256> weights{};
  for (std::size_t byte = 0; byte < weights.size(); ++byte) weights[byte] = byte > ' ' && byte < 0x7f ? 3 : 1;
  for (float weight = 80; const u8 letter : letters_by_use) weights[letter] = weight *= 0.9F;
  for (const u8 byte : std::string_view("\n,.0\xff")) weights[byte] = 15;
  weights[0] = weights[' '] = 120;
  const float total = std::reduce(weights.begin(), weights.end());
  std::array<float, 256> shares{};
  for (std::size_t byte = 0; byte < weights.size(); ++byte) shares[byte & byte_mask] += weights[byte] / total;
  return shares;
}

Rarity::Rarity(const PatternList& patterns, u8 byte_mask)
    : byte_mask_(byte_mask), usual_(usual_shares(byte_mask)) {
  constexpr std::size_t sample_bytes = 2 << 20;
  constexpr std::size_t least_bytes_for_triples = 32 << 10;
  if (patterns.total_bytes() >= least_bytes_for_triples) triples_ = map_zeroed(sizeof(u16) << 24);
  u32 total = 0;
  const std::size_t step = divide_up(patterns.total_bytes(), sample_bytes);
  for (std::size_t index = 0; index < patterns.size(); index += step) {
    u32 recent = 0;
    for (u32 seen = 0; const u8 byte : patterns.bytes(index)) {
      recent = (recent << 8 | (byte & byte_mask)) & 0xff'ffff;
      ++total;
      ++singles_[recent & 0xff];
      if (++seen >= 2) ++pairs_[recent & 0xffff];
      if (seen >= 3 && triples_ && triples()[recent] != std::numeric_limits<u16>::max()) ++triples()[recent];
    }
  }
  for (std::size_t byte = 0; byte < alone_.size(); ++byte)
    alone_[byte] = blend(singles_[byte], total, usual_[byte]);
}

void Rarity::Odds::assess(const Rarity& rarity, std::string_view pattern) {
  constexpr float run_goes_on = 0.7F;
  bytes_.resize(pattern.size());
  u32 recent = 0;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const u8 before = recent & 0xff;
    const u8 byte = pattern[at] & rarity.byte_mask_;
    recent = (recent << 8 | byte) & 0xff'ffff;
    Chances& chances = bytes_[at];
    chances.alone = rarity.alone_[byte];
    chances.after_one = blend(rarity.pairs_[recent & 0xffff], rarity.singles_[before], chances.alone);
    const u32 triple = rarity.triples_ ? rarity.triples()[recent] : 0;
    const bool is_counted = rarity.triples_ && triple != std::numeric_limits<u16>::max();
    chances.after_two =
        is_counted ? blend(triple, rarity.pairs_[recent >> 8], chances.after_one) : chances.after_one;
    chances.after_more = std::sqrt(chances.after_two * std::sqrt(chances.after_two));
    chances.usual_alone = rarity.usual_[byte];
    chances.usual_after_one =
        byte == before && comes_in_runs(byte, rarity.byte_mask_) ? run_goes_on : chances.usual_alone;
  }
}

double Rarity::Odds::of_gram(u32 at, u32 gram_bytes) const {
  const Chances* const gram = &bytes_[at];
  double own = gram[0].alone;
  if (gram_bytes > 1) own *= gram[1].after_one;
  if (gram_bytes > 2) own *= gram[2].after_two;
  for (u32 index = 3; index < gram_bytes; ++index) own *= gram[index].after_more;
  double usual = gram[0].usual_alone;
  for (u32 index = 1; index < gram_bytes; ++index) usual *= gram[index].usual_after_one;
  return (own + usual) / 2;
}

Rarity::Odds::Span Rarity::Odds::rarest_span(u32 gram_bytes, u32 stride) {
  grams_.resize(bytes_.size() + 1 - gram_bytes);
  for (u32 at = 0; at < grams_.size(); ++at) grams_[at] = of_gram(at, gram_bytes);
  Span rarest{.at = 0, .odds = std::numeric_limits<double>::infinity()};
  for (u32 at = 0; at + stride <= grams_.size(); ++at) {
    const double odds = std::accumulate(&grams_[at], &grams_[at] + stride, 0.0);
    if (odds < rarest.odds) rarest = {.at = at, .odds = odds};
  }
  return rarest;
}

}  // namespace wiremill::scanning
