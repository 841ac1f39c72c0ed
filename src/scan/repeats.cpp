#include "scan/repeats.hpp"

#include <algorithm>

namespace wiremill::scanning {
namespace {

/// The latest place at which a pattern was compared with a text, and where they first differed.
struct Agreement {
  u32 start = 0;
  u32 end = 0;

  /// One step of the Z algorithm: how many bytes of the pattern agree with the text from a later `place` on.
  template <class ByteAt>
  u32 at(u32 place, std::string_view pattern, const std::vector<u16>& self_agreement, u32 size,
         ByteAt byte_at) {
    if (place < end && self_agreement[place - start] < end - place) return self_agreement[place - start];
    start = place;
    end = larger(end, place);
    while (end < size && end - start < pattern.size() &&
           byte_at(end) == static_cast<u8>(pattern[end - start]))
      ++end;
    return end - start;
  }
};

}  // namespace

bool is_repetitive(std::string_view pattern, u32 span_at, u64 mask) {
  constexpr u32 longest_compared_whole = 4 * glance_bytes;
  constexpr int most_places = 4;
  if (pattern.size() <= longest_compared_whole) return false;
  const Text text{.bytes = reinterpret_cast<const u8*>(pattern.data()),
                  .size = static_cast<u32>(pattern.size())};
  const u64 window = text.word_at(span_at);
  int places = 0;
  for (u32 at = 0; at < text.size; ++at)
    places += static_cast<int>(((text.word_at(at) ^ window) & mask) == 0);
  return places > most_places;
}

void Repeats::add(u32 pattern, std::string_view bytes) {
  const auto size = static_cast<u32>(bytes.size());
  std::vector<u16> self_agreement(size);
  Agreement latest;
  for (u32 shift = 1; shift < size; ++shift)
    self_agreement[shift] =
        latest.at(shift, bytes, self_agreement, size, [&](u32 at) -> u8 { return bytes[at]; });
  marked_.resize(larger<std::size_t>(marked_.size(), pattern + 1));
  marked_[pattern] = true;
  patterns_[pattern] = {.bytes = bytes, .self_agreement = std::move(self_agreement)};
}

bool Repeats::any_among(std::span<const Hit> hits) const {
  return !patterns_.empty() && std::ranges::any_of(hits, [&](Hit hit) { return has(pattern_of(hit)); });
}

std::size_t Repeats::confirm(const Text& text, bool ignore_case, std::span<Hit> hits) const {
  if (patterns_.empty()) return hits.size();
  const auto byte_at = [&](u32 at) -> u8 {
    return ignore_case ? lower_word(text.bytes[at]) : text.bytes[at];
  };
  std::unordered_map<u32, Agreement> latest;
  std::size_t kept = 0;
  for (const Hit hit : hits) {
    if (has(pattern_of(hit))) {
      const auto& [bytes, self_agreement] = patterns_.at(pattern_of(hit));
      if (latest[pattern_of(hit)].at(start_of(hit), bytes, self_agreement, text.size, byte_at) < bytes.size())
        continue;
    }
    hits[kept++] = hit;
  }
  return kept;
}

}  // namespace wiremill::scanning
