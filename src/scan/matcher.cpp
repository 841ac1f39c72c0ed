#include "wiremill/matcher.hpp"

#include <algorithm>
#include <array>

#include "scan/buffer_search.hpp"

namespace wiremill {

using namespace scanning;

namespace {

/// One core cannot keep up with the GPU's hits, so a few lanes count a share each.
class Counter {
 public:
  Counter(Resources& resources, std::size_t patterns) : resources_(resources), patterns_(patterns) {}

  void add(std::span<const Hit> hits) {
    const std::size_t used = std::clamp<std::size_t>(hits.size() / larger(patterns_, share), 1, most_lanes);
    resources_.pool.for_each(used, [&](std::size_t lane, unsigned) {
      if (!lanes_[lane]) {
        lanes_[lane] = resources_.memory->allocate(patterns_ * sizeof(u64));
        std::fill_n(counts_of(lanes_[lane]), patterns_, 0);
      }
      u64* const counts = counts_of(lanes_[lane]);
      const std::size_t end = hits.size() * (lane + 1) / used;
      for (std::size_t hit = hits.size() * lane / used; hit < end; ++hit) ++counts[pattern_of(hits[hit])];
    });
  }

  [[nodiscard]] std::vector<u64> sums() const {
    std::vector<u64> all(patterns_);
    resources_.pool.for_each(divide_up(patterns_, share), [&](std::size_t index, unsigned) {
      const std::span part = std::span(all).subspan(index * share, smaller(share, patterns_ - index * share));
      for (const Block& lane : lanes_) {
        if (lane)
          std::ranges::transform(part, std::span(counts_of(lane) + index * share, part.size()), part.begin(),
                                 std::plus());
      }
    });
    return all;
  }

 private:
  static constexpr std::size_t most_lanes = 8;
  /// The least work that is worth a thread.
  static constexpr std::size_t share = 32 << 10;

  static u64* counts_of(const Block& lane) { return reinterpret_cast<u64*>(lane.get()); }

  Resources& resources_;
  std::size_t patterns_;
  std::array<Block, most_lanes> lanes_;
};

}  // namespace

Matcher::Matcher(const Context& context, PatternList patterns, const MatcherOptions& options)
    : automaton_(
          std::make_shared<Automaton>(context.resources().pool, std::move(patterns), options.ignore_case)) {}

const PatternList& Matcher::patterns() const { return automaton_->patterns(); }

std::size_t Matcher::table_bytes() const { return automaton_->table_bytes(); }

std::vector<Match> Matcher::find(const Context& context, const Buffer& text,
                                 const std::stop_token& cancel) const {
  std::vector<Match> all;
  find(
      context, text,
      [&](std::span<const Match> matches) { all.insert(all.end(), matches.begin(), matches.end()); }, cancel);
  return all;
}

void Matcher::find(const Context& context, const Buffer& text,
                   const std::function<void(std::span<const Match>)>& take,
                   const std::stop_token& cancel) const {
  constexpr std::size_t batch_size = 8192;
  std::vector<Match> matches;
  search_buffer({.resources = context.resources(), .automaton = *automaton_, .limits = {}, .stop = cancel},
                text, [&](const Found& found) {
                  for (std::size_t first = 0; first < found.hits.size(); first += batch_size) {
                    matches.resize(smaller(batch_size, found.hits.size() - first));
                    for (const Hit* hit = &found.hits[first]; Match& match : matches) {
                      match = {.offset = found.at + start_of(*hit), .pattern = pattern_of(*hit)};
                      ++hit;
                    }
                    take(matches);
                  }
                });
}

std::vector<u64> Matcher::count(const Context& context, const Buffer& text,
                                const std::stop_token& cancel) const {
  Counter counter(context.resources(), patterns().size());
  search_buffer({.resources = context.resources(), .automaton = *automaton_, .limits = {}, .stop = cancel},
                text, [&](const Found& found) { counter.add(found.hits); });
  return counter.sums();
}

}  // namespace wiremill
