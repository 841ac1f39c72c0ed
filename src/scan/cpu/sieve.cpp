#include "scan/cpu/sieve.hpp"

#include <bit>
#include <utility>

#include "core/prefetch.hpp"

namespace wiremill::scanning::cpu {
namespace {

constexpr u32 block_bytes = 8192;
/// What the vectors read beyond their grams, over all phases.
constexpr u32 vector_margin = 8;

/// Calls visit(number) for each bit that is set, in order, and clears it.
template <class Visit>
__attribute__((always_inline)) inline void for_each_bit(std::span<u64> words, Visit visit) {
  for (u32 first = 0; first < words.size(); first += 64) {
    // Most words are empty, at random, and a branch for each would often be guessed wrong.
    u64 busy = 0;
    for (u32 word = smaller<u32>(words.size(), first + 64); word-- > first;)
      busy = 2 * busy + u64{words[word] != 0};
    while (busy != 0) {
      const u32 word = first + std::countr_zero(busy);
      visit(64 * word + std::countr_zero(words[word]));
      words[word] &= words[word] - 1;
      busy &= busy - u64{words[word] == 0};
    }
  }
}

}  // namespace

/// The parts of the block that lie near an anchor, or all of it if anchors save little.
void Sieve::choose_ranges(Range block) {
  constexpr u32 pause_blocks = 15;
  constexpr u32 least_gap = 32;
  ranges_.assign(1, block);
  if (!anchor_) return;
  if (anchor_pause_ != 0) {
    --anchor_pause_;
    return;
  }
  const Anchor& anchor = *anchor_;
  const u32 begin = block.begin - smaller(block.begin, anchor.after);
  const u32 groups = divide_up(block.end + anchor.before - begin, bytes_per_anchor_group);
  if (begin + groups * bytes_per_anchor_group + vector_margin > text_.size) return;

  std::array<u64, 2 * block_bytes / bytes_per_anchor_group> found;
  loops_.find_anchors(anchor, text_.bytes + begin, groups, found.data());
  ranges_.clear();
  u32 covered = 0;
  for_each_bit(std::span(found).first(groups), [&](u32 bit) {
    const u32 at = begin + bit;
    if (!anchor.pairs[anchor.pair_at(text_.bytes + at)]) return;
    const Range near{
        .begin = larger(block.begin, (at - smaller(at, anchor.before)) / max_stride * max_stride),
        .end = smaller(block.end, at + anchor.after + 1)};
    if (near.begin >= near.end) return;
    if (ranges_.empty() || ranges_.back().end + least_gap < near.begin)
      ranges_.push_back({.begin = near.begin, .end = near.begin});
    covered += near.end - std::exchange(ranges_.back().end, near.end);
  });
  // Short ranges are filtered without vectors.
  if (4 * covered < block.end - block.begin) return;
  ranges_.assign(1, block);
  anchor_pause_ = pause_blocks;
}

u32* Sieve::pass_grams(const Tier& tier, Range range, u32* out) const {
  const u32 step = gram_step(tier);
  const u32 group_bytes = step * grams_per_group;
  const u32 vector_end = smaller(range.end, text_.size - smaller(text_.size, vector_margin));
  const u32 groups = (larger(vector_end, range.begin) - range.begin) / group_bytes;
  std::array<u64, block_bytes / 4 / grams_per_group> passed;
  for (u32 first = range.begin; first < range.begin + step && groups != 0; first += tier.stride) {
    loops_.filter_grams(tier, tables_.filter_words, text_.bytes + first, groups, passed.data());
    for_each_bit(std::span(passed).first(groups), [&](u32 bit) { *out++ = first + bit * step; });
  }
  for (u32 at = range.begin + groups * group_bytes; at < range.end; at += tier.stride) {
    if (tier.mark_of_gram(text_.word_at(at)).is_in(tables_.filter_words)) *out++ = at;
  }
  return out;
}

void Sieve::pass_spans(u32 tier_index, std::size_t grams) {
  // Copies, which the compiler need not read again after every store.
  const Tier tier = tables_.tiers[tier_index];
  const Filter filter = tables_.spans;
  const u32* const words = tables_.filter_words;
  const Text text = text_;
  Mark* mark = marks_.data();
  for (std::size_t index = 0; index < grams; ++index) {
    for (u32 shift = 0; shift < tier.stride; ++shift, ++mark) {
      // A span that would start before the text is dropped below.
      *mark = mark_of_span(filter, tier, text, grams_[index] - smaller(grams_[index], shift));
      prefetch(words[mark->word]);
    }
  }
  const int stride_bits = std::countr_zero(tier.stride);
  const auto spans = static_cast<u32>(grams << stride_bits);
  std::array<u64, divide_up(block_bytes + max_stride, 64)> passed;
  for (u32 first = 0; first < spans; first += 64) {
    u64 bits = 0;
    for (u32 span = smaller(spans, first + 64); span-- > first;)
      bits = 2 * bits + u64{marks_[span].is_in(words)};
    passed[first / 64] = bits;
  }
  for_each_bit(std::span(passed).first(divide_up(spans, 64)), [&](u32 span) {
    const u32 at = grams_[span >> stride_bits] - (span & (tier.stride - 1));
    if (at >= text.size) return;
    const Walker walker = start_walk(tier_index, tier, text, at);
    prefetch(tables_.edges[tables_.first_slot(walker.key)]);
    walkers_.push_back(walker);
  });
}

/// All walks take one step at a time, and each asks for what it will read next.
bool Sieve::walk(std::size_t most, std::vector<Hit>& hits) {
  while (!walkers_.empty()) {
    for (Walker& walker : walkers_) {
      if (walker.arrive(tables_)) prefetch(tables_.nodes[walker.node]);
    }
    std::erase_if(walkers_, [](const Walker& walker) { return walker.node == no_node; });
    for (const Walker& walker : walkers_) {
      const Node& node = tables_.nodes[walker.node];
      prefetch(tables_.pattern_bytes[node.pattern == Node::branch ? 0 : node.bytes_at - node.offset]);
    }
    for (Walker& walker : walkers_) {
      take_step(tables_, text_, walker, [&](Hit hit) { hits.push_back(hit); });
      prefetch(tables_.edges[tables_.first_slot(walker.key)]);
    }
    if (hits.size() > most) return false;
  }
  return true;
}

bool Sieve::find(const Text& text, std::size_t most, std::vector<Hit>& hits) {
  constexpr std::size_t walkers_at_once = 64;
  text_ = text;
  const u32 last = text.last_gram(tables_);
  grams_.resize(larger<std::size_t>(grams_.size(), smaller(last, block_bytes) + max_stride));
  marks_.resize(grams_.size());
  walkers_.clear();
  for (u32 begin = 0; begin < last; begin += block_bytes) {
    choose_ranges({.begin = begin, .end = smaller(last, begin + block_bytes)});
    for (u32 tier = 0; tier < tables_.tier_count; ++tier) {
      u32* end = grams_.data();
      for (const Range range : ranges_) end = pass_grams(tables_.tiers[tier], range, end);
      if (end != grams_.data()) pass_spans(tier, end - grams_.data());
    }
    if (walkers_.size() >= walkers_at_once && !walk(most, hits)) return false;
  }
  return walk(most, hits);
}

}  // namespace wiremill::scanning::cpu
