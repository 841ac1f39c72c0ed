#include "scan/automaton.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <memory>
#include <numeric>
#include <utility>

#include "core/parallel_sort.hpp"
#include "core/placement.hpp"
#include "core/prefetch.hpp"
#include "wiremill/error.hpp"

namespace wiremill::scanning {
namespace {

constexpr std::size_t word_padding = 16;
static_assert(max_patterns < Node::branch && sizeof(Node) == 16);

std::vector<u8> joined_bytes(const PatternList& patterns, bool ignore_case) {
  std::vector<u8> bytes(patterns.total_bytes() + word_padding);
  std::copy_n(patterns.bytes(0).begin(), patterns.total_bytes(), bytes.begin());
  if (ignore_case)
    std::ranges::transform(bytes, bytes.begin(), [](u8 byte) -> u8 { return lower_word(byte); });
  return bytes;
}

Filter filter_of(std::size_t first_word, u32 words) {
  return {.first_word = static_cast<u32>(first_word),
          .shift = static_cast<u32>(32 - std::countr_zero(words))};
}

}  // namespace

Automaton::Automaton(ThreadPool& pool, PatternList patterns, bool ignore_case, const Guards& guards)
    : patterns_(std::move(patterns)) {
  if (patterns_.size() == 0) throw UsageError("there are no patterns");
  tables_.ignores_case = ignore_case;
  const u8 byte_mask = ignore_case ? all_but_case : 0xff;
  const Rarity rarity(patterns_, byte_mask);
  plan_ = make_plan(patterns_, rarity);
  const std::size_t filter_words = place_filters();
  const std::vector<u8> bytes = joined_bytes(patterns_, ignore_case);
  std::vector<Tail> tails = choose_spans(pool, rarity, bytes);
  for (const Tail& tail : tails) longest_ = larger<u32>(longest_, tail.leaf.size);
  Forest forest;
  do {
    untangle(tails, rarity, bytes);
    forest = grow_forest(tails, bytes.data());
  } while (std::ranges::any_of(tails, &Tail::is_tangled));
  tangles_.finish();
  anchor_ = find_anchor(patterns_, tails, byte_mask);
  // A warp probes until its unluckiest lane is done, so the table is sparse.
  tables_.edge_slots = static_cast<u32>(4 * forest.edges.size());

  const auto reserve = [&](std::size_t size) {
    return std::exchange(table_bytes_, table_bytes_ + round_up(size, cache_line_bytes));
  };
  const std::size_t words_at = reserve(filter_words * sizeof(u32));
  const std::size_t edges_at = reserve(tables_.edge_slots * sizeof(Edge));
  const std::size_t nodes_at = reserve(forest.nodes.size() * sizeof(Node));
  const std::size_t bytes_at = reserve(bytes.size());
  const std::size_t guards_at = reserve(std::span(guards.guards).size_bytes());
  const std::size_t guard_words_at = reserve(std::span(guards.words).size_bytes());
  block_ = std::make_shared<MemoryPool>()->allocate(table_bytes_);
  auto* const words = reinterpret_cast<u32*>(block_.get() + words_at);
  auto* const edges = reinterpret_cast<Edge*>(block_.get() + edges_at);
  tables_.filter_words = words;
  tables_.edges = edges;
  const auto place = [&]<class T>(const std::vector<T>& table, std::size_t at) {
    auto* const to = reinterpret_cast<T*>(block_.get() + at);
    std::ranges::copy(table, to);
    return table.empty() ? nullptr : to;
  };
  tables_.nodes = place(forest.nodes, nodes_at);
  tables_.pattern_bytes = place(bytes, bytes_at);
  tables_.guards = place(guards.guards, guards_at);
  tables_.guard_words = place(guards.words, guard_words_at);
  std::fill_n(words, filter_words, 0);
  mark_filters(tails, words);
  fill_edges(forest, edges);
}

/// Returns the words of all filters.
std::size_t Automaton::place_filters() {
  constexpr std::size_t min_span_words = 1024;
  const u64 mask = tables_.ignores_case ? u64{all_but_case} * 0x0101'0101'0101'0101 : ~u64{0};
  tables_.tier_count = static_cast<u32>(plan_.tiers.size());
  std::vector<std::size_t> by_size(plan_.tiers.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::sort(by_size, {}, [&](std::size_t index) { return plan_.tiers[index].filter_words; });
  std::size_t words = 0;
  for (const std::size_t index : by_size) {
    const TierPlan& tier = plan_.tiers[index];
    tables_.tiers[index] = {.gram_mask = mask & low_bytes(tier.gram_bytes),
                            .front_mask = mask & low_bytes(tier.span()),
                            .back_mask = tier.span() > 8 ? mask : 0,
                            .stride = tier.stride,
                            .span = tier.span(),
                            .grams = filter_of(words, tier.filter_words)};
    words += tier.filter_words;
  }
  tables_.spans = filter_of(words, std::bit_ceil(larger(patterns_.size() / 2, min_span_words)));
  return words + tables_.spans.words();
}

u32 Automaton::tier_of(std::size_t length) const {
  return std::ranges::upper_bound(plan_.tiers, length, {}, &TierPlan::shortest) - plan_.tiers.begin() - 1;
}

/// For the pattern's first `size` bytes.
Tail Automaton::tail_of(u32 pattern, std::size_t size, const Rarity& rarity, Rarity::Odds& odds,
                        const std::vector<u8>& bytes) const {
  const std::string_view own = patterns_.bytes(pattern).substr(0, size);
  const auto bytes_at = static_cast<u32>(own.data() - patterns_.bytes(0).data());
  const u32 tier_index = tier_of(size);
  const Tier& tier = tables_.tiers[tier_index];
  odds.assess(rarity, own);
  const u32 span_at = odds.rarest_span(plan_.tiers[tier_index].gram_bytes, tier.stride).at;
  return {.state = key_from_root(tier_index, tier, load_word(&bytes[bytes_at + span_at])),
          .leaf = {.next = no_node,
                   .bytes_at = bytes_at,
                   .pattern = pattern,
                   .size = size,
                   .offset = -static_cast<i32>(span_at)},
          .is_tangled = is_repetitive(own, span_at, tier.front_mask & low_bytes(automaton_depth))};
}

/// Leaves one head in place of the tangled tails that start with it.
void Automaton::untangle(std::vector<Tail>& tails, const Rarity& rarity, const std::vector<u8>& bytes) {
  if (std::ranges::none_of(tails, &Tail::is_tangled)) return;
  Rarity::Odds odds;
  for (Tail& tail : tails) {
    const Node leaf = tail.leaf;
    if (tail.is_tangled &&
        tangles_.add(leaf.pattern, {reinterpret_cast<const char*>(&bytes[leaf.bytes_at]), leaf.size}))
      tail = tail_of(leaf.pattern, head_bytes, rarity, odds, bytes);
  }
  std::erase_if(tails, std::mem_fn(&Tail::is_tangled));
  std::ranges::sort(tails, std::less());
}

/// Returns the tails, sorted.
std::vector<Tail> Automaton::choose_spans(ThreadPool& pool, const Rarity& rarity,
                                          const std::vector<u8>& bytes) const {
  constexpr std::size_t list_size = 8192;
  std::vector<Tail> tails(patterns_.size());
  std::vector<std::span<Tail>> lists(divide_up(tails.size(), list_size));
  pool.for_each(lists.size(), [&](std::size_t list, unsigned) {
    const std::size_t first = list * list_size;
    lists[list] = std::span(tails).subspan(first, smaller(list_size, tails.size() - first));
    Rarity::Odds odds;
    for (std::size_t index = first; index < first + lists[list].size(); ++index)
      tails[index] = tail_of(index, patterns_.bytes(index).size(), rarity, odds, bytes);
  });
  std::vector<Tail> sorted;
  parallel_sort(pool, lists, sorted);
  return sorted;
}

void Automaton::mark_filters(std::span<const Tail> tails, u32* words) {
  const auto set = [words](Mark mark) { words[mark.word] |= mark.bits; };
  constexpr std::ptrdiff_t ahead = 16;
  for (const Tail& tail : tails) {
    const Node& coming = (&tail)[smaller(ahead, &tails.back() - &tail)].leaf;
    prefetch(tables_.pattern_bytes[coming.bytes_at - coming.offset]);
    const Node& leaf = tail.leaf;
    const Tier& tier = tables_.tiers[tier_of(leaf.size)];
    const auto span_at = static_cast<u32>(-leaf.offset);
    const u8* const span = tables_.pattern_bytes + leaf.bytes_at + span_at;
    for (u32 gram = 0; gram < tier.stride; ++gram) set(tier.mark_of_gram(load_word(span + gram)));
    set(tier.mark_of_span(tables_.spans, load_word(span), load_word(span + larger(tier.span, 8U) - 8)));
    tables_.reach = larger(tables_.reach, span_at + tier.stride - 1);
  }
}

void Automaton::fill_edges(const Forest& forest, Edge* edges) const {
  constexpr std::size_t ahead = 16;
  std::uninitialized_fill_n(edges, tables_.edge_slots, Edge{});
  for (std::size_t index = 0; index < forest.edges.size(); ++index) {
    if (index + ahead < forest.edges.size())
      prefetch(edges[tables_.first_slot(forest.edges[index + ahead].first)]);
    const auto [key, node] = forest.edges[index];
    edges[tables_.slot_of(key)] = {
        .key_low = static_cast<u32>(key), .key_high = static_cast<u32>(key >> 32), .node = node};
  }
}

Tables Automaton::tables_on_gpu(Resources& resources) const {
  const std::scoped_lock lock(upload_mutex_);
  if (!gpu_block_) gpu_block_ = copy_to(Device::gpu, resources, block_.get(), table_bytes_);
  const auto move = [&]<class T>(const T*& table) {
    if (table == nullptr) return;
    table = reinterpret_cast<const T*>(gpu_block_.get() +
                                       (reinterpret_cast<const std::byte*>(table) - block_.get()));
  };
  Tables tables = tables_;
  move(tables.filter_words);
  move(tables.edges);
  move(tables.nodes);
  move(tables.pattern_bytes);
  move(tables.guards);
  move(tables.guard_words);
  return tables;
}

}  // namespace wiremill::scanning
