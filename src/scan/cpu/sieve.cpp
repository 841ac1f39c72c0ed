#include "scan/cpu/sieve.hpp"

#include <bit>

#include "core/prefetch.hpp"
#include "scan/cpu/gram_filter.hpp"

namespace wiremill::scanning::cpu {
namespace {

constexpr u32 block_bytes = 8192;
/// What the vectors read beyond their grams, over all phases.
constexpr u32 vector_margin = 8;

}  // namespace

std::size_t Sieve::pass_grams(const Tables& tables, const Tier& tier, const Text& text, u32 begin, u32 end) {
  const u32 step = gram_step(tier);
  const u32 group_bytes = step * grams_per_group;
  const u32 vector_end = smaller(end, text.size - smaller(text.size, vector_margin));
  const u32 groups = (larger(vector_end, begin) - begin) / group_bytes;
  u32* out = grams_.data();
  std::array<u64, block_bytes / 4 / grams_per_group> passed;
  for (u32 first = begin; first < begin + step && groups != 0; first += tier.stride) {
    filter_grams(tier, tables.filter_words, text.bytes + first, groups, passed.data());
    // Most groups are empty, at random, and a branch for each would often be guessed wrong.
    u64 busy = 0;
    for (u32 group = 0; group < groups; ++group) busy |= u64{passed[group] != 0} << group;
    while (busy != 0) {
      const int group = std::countr_zero(busy);
      *out++ = first + group * group_bytes + std::countr_zero(passed[group]) * step;
      passed[group] &= passed[group] - 1;
      busy &= busy - u64{passed[group] == 0};
    }
  }
  for (u32 at = begin + groups * group_bytes; at < end; at += tier.stride) {
    if (tier.mark_of_gram(text.word_at(at)).is_in(tables.filter_words)) *out++ = at;
  }
  return out - grams_.data();
}

std::size_t Sieve::pass_spans(const Tables& tables, const Tier& tier, const Text& text, std::size_t grams) {
  u32* out = spans_.data();
  for (u32 shift = 0; shift < tier.stride; ++shift) {
    for (std::size_t index = 0; index < grams; ++index) {
      const u32 at = grams_[index] - shift;
      *out = at;
      out += static_cast<int>(may_start_span(tables, tier, text, at));
    }
  }
  return out - spans_.data();
}

void Sieve::find_states(const Tables& tables, u32 tier_index, const Text& text, std::size_t spans) {
  const auto key_of = [&](std::size_t index) {
    return key_from_root(tier_index, tables.tiers[tier_index], text.word_at(spans_[index]));
  };
  for (std::size_t index = 0; index < spans; ++index)
    prefetch(tables.edges[tables.first_slot(key_of(index))]);
  for (std::size_t index = 0; index < spans; ++index) {
    nodes_[index] = tables.follow(key_of(index));
    if (nodes_[index] != no_node) prefetch(tables.nodes[nodes_[index]]);
  }
}

bool Sieve::find(const Tables& shared_tables, const Text& shared_text, std::size_t most,
                 std::vector<Hit>& hits) {
  // Copies, which the compiler need not read again after every store.
  const Tables tables = shared_tables;
  const Text text = shared_text;
  const u32 last = text.last_gram(tables);
  for (std::vector<u32>* list : {&grams_, &spans_, &nodes_})
    list->resize(larger<std::size_t>(list->size(), smaller(last, block_bytes) + max_stride));
  for (u32 begin = 0; begin < last; begin += block_bytes) {
    for (u32 tier_index = 0; tier_index < tables.tier_count; ++tier_index) {
      const Tier tier = tables.tiers[tier_index];
      const std::size_t grams = pass_grams(tables, tier, text, begin, smaller(last, begin + block_bytes));
      const std::size_t spans = pass_spans(tables, tier, text, grams);
      find_states(tables, tier_index, text, spans);
      for (std::size_t index = 0; index < spans; ++index) {
        walk_tails(tables, text, spans_[index], nodes_[index], [&](Hit hit) { hits.push_back(hit); });
        if (hits.size() > most) return false;
      }
    }
  }
  return true;
}

}  // namespace wiremill::scanning::cpu
