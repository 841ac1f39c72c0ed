#include "wiremill/matcher.hpp"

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
  std::vector<u64> counts(patterns().size());
  search_buffer({.resources = context.resources(), .automaton = *automaton_, .limits = {}, .stop = cancel},
                text, [&](const Found& found) {
                  for (const Hit hit : found.hits) ++counts[pattern_of(hit)];
                });
  return counts;
}

}  // namespace wiremill
