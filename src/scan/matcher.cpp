#include "wiremill/matcher.hpp"

#include <algorithm>

#include "scan/buffer_search.hpp"

namespace wiremill {

using namespace scanning;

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
  // One core cannot keep up with the GPU's hits, so a few lanes count a share each.
  constexpr std::size_t most_lanes = 4;
  const auto least_share = larger<std::size_t>(patterns().size(), 64 << 10);
  std::vector<std::vector<u64>> lanes(1);
  search_buffer({.resources = context.resources(), .automaton = *automaton_, .limits = {}, .stop = cancel},
                text, [&](const Found& found) {
                  const std::size_t used =
                      std::clamp<std::size_t>(found.hits.size() / least_share, 1, most_lanes);
                  lanes.resize(larger(lanes.size(), used));
                  context.resources().pool.for_each(used, [&](std::size_t lane, unsigned) {
                    lanes[lane].resize(patterns().size());
                    const std::size_t end = found.hits.size() * (lane + 1) / used;
                    for (std::size_t hit = found.hits.size() * lane / used; hit < end; ++hit)
                      ++lanes[lane][pattern_of(found.hits[hit])];
                  });
                });
  std::vector<u64> counts = std::move(lanes.front());
  counts.resize(patterns().size());
  for (const std::vector<u64>& lane : std::span(lanes).subspan(1))
    std::ranges::transform(counts, lane, counts.begin(), std::plus());
  return counts;
}

}  // namespace wiremill
