// A front moves through the file. At each slice, every part is tried where the parts before it, and the hits
// of its group's anchors, allow it to start.
#include "signature/clamav/search.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace wiremill::signature::clamav {
namespace {

constexpr u64 slice_bytes = 256 << 10;
/// For the tests of neighbours.
constexpr u64 margin_bytes = most_skipped + 1;

bool is_alphanumeric(u8 byte) {
  return (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

enum class Side : u8 { before, inside, after };

bool is_in_class(char name, u8 byte, Side side) {
  const auto is_among = [&](std::string_view bytes) {
    return bytes.find(static_cast<char>(byte)) != std::string_view::npos;
  };
  if (name == 'W') return !is_alphanumeric(byte);
  if (name == 'L') return byte == '\n';
  return (side != Side::after && is_among(" -./<@_")) || (side != Side::before && is_among("\n\r \"'-/=>_"));
}

/// Sorted, without repeats.
using Places = std::vector<u64>;

void tidy(Places& places) {
  std::ranges::sort(places);
  places.erase(std::ranges::unique(places).begin(), places.end());
}

bool run_matches(const Run& run, Bytes text, u64 at) {
  return run.size() <= text.size() - at &&
         std::equal(run.begin(), run.end(), text.data() + at,
                    [](MaskedByte wanted, u8 byte) { return wanted.matches(byte); });
}

void follow(const Steps& steps, Bytes text, Places& places);

// NOLINTNEXTLINE(misc-no-recursion): the parser limits the nesting.
Places follow_any(const Step& step, Bytes text, const Places& starts) {
  Places ends;
  for (const Steps& member : step.members) {
    Places own = starts;
    follow(member, text, own);
    ends.insert(ends.end(), own.begin(), own.end());
  }
  tidy(ends);
  return ends;
}

// NOLINTNEXTLINE(misc-no-recursion): the parser limits the nesting.
bool fits(const Step& step, Bytes text, u64 at) {
  if (step.size.least > text.size() - at) return false;
  switch (step.kind) {
    case Step::Kind::run: return run_matches(step.run, text, at);
    case Step::Kind::none_of: return follow_any(step, text, {at}).empty();
    case Step::Kind::byte_class:
      return is_in_class(step.byte_class.name, text[at], Side::inside) != step.byte_class.is_negated;
    default: return true;
  }
}

/// Turns starts into ends. All ways are followed at once, so choices cannot multiply the time.
// NOLINTNEXTLINE(misc-no-recursion): the parser limits the nesting.
void follow(const Steps& steps, Bytes text, Places& places) {
  for (auto step = steps.begin(); step != steps.end() && !places.empty(); ++step) {
    if (step->kind == Step::Kind::choice) {
      places = follow_any(*step, text, places);
      continue;
    }
    std::size_t kept = 0;
    for (const u64 at : places) {
      if (fits(*step, text, at)) places[kept++] = at + step->size.least;
    }
    places.resize(kept);
    for (u64 more = 1; more <= step->size.most - step->size.least; ++more) {
      for (std::size_t index = 0; index < kept && places[index] + more <= text.size(); ++index)
        places.push_back(places[index] + more);
    }
    if (places.size() != kept) tidy(places);
  }
}

/// One part in one stretch of the file. An end of `text` is within reach only if it is the file's.
class Stretch {
 public:
  Stretch(const Part& part, Modifiers modifiers, Bytes text)
      : part_(part), modifiers_(modifiers), text_(text) {
    const Run& run = part.steps.front().run;
    for (std::size_t at = 0, begin = 0; at < run.size(); ++at) {
      if (run[at].mask != 0xff) begin = at + 1;
      if (at + 1 - begin <= key_size_) continue;
      key_at_ = begin;
      key_size_ = at + 1 - begin;
    }
    key_size_ = smaller(key_size_, key_.size());
    for (std::size_t at = 0; at < key_size_; ++at) key_[at] = run[key_at_ + at].value;
  }

  /// The first start from `at` to `last`, or something beyond. Its ends are then in ends().
  u64 find(u64 at, u64 last) {
    const u64 limit = smaller<u64>(text_.size(), last + key_at_ + key_size_);
    for (; at + key_at_ + key_size_ <= limit; ++at) {
      const void* const key =
          memmem(text_.data() + at + key_at_, limit - at - key_at_, key_.data(), key_size_);
      if (key == nullptr) break;
      at = static_cast<const u8*>(key) - text_.data() - key_at_;
      if (!fits(part_.steps.front(), text_, at) || !may_start(at)) continue;
      ends_.assign(1, at);
      follow(part_.steps, text_, ends_);
      std::erase_if(ends_, [&](u64 end) { return !may_end(end); });
      if (!ends_.empty()) return at;
    }
    return last + 1;
  }

  [[nodiscard]] const Places& ends() const { return ends_; }

 private:
  [[nodiscard]] bool continues_word(u64 at) const {
    if (!modifiers_.is_full_word || at >= text_.size() || !is_alphanumeric(text_[at])) return false;
    return !modifiers_.is_wide || at + 1 == text_.size() || text_[at + 1] == 0;
  }

  [[nodiscard]] bool has_lone_byte(u64 at) const {
    if (!part_.lone_byte) return true;
    const auto [byte, distance] = *part_.lone_byte;
    for (u64 skipped = distance.least; skipped <= distance.most && skipped < at; ++skipped) {
      if (byte.matches(text_[at - skipped - 1])) return true;
    }
    return false;
  }

  [[nodiscard]] bool may_start(u64 at) const {
    if (continues_word(at - (modifiers_.is_wide ? 2 : 1)) || !has_lone_byte(at)) return false;
    if (!part_.before) return true;
    return (at == 0 || is_in_class(part_.before->name, text_[at - 1], Side::before)) !=
           part_.before->is_negated;
  }

  [[nodiscard]] bool may_end(u64 end) const {
    if (continues_word(end)) return false;
    if (!part_.after) return true;
    const bool ends_line = part_.after->name == 'L' && as_text(text_).substr(end).starts_with("\r\n");
    return (end == text_.size() || ends_line || is_in_class(part_.after->name, text_[end], Side::after)) !=
           part_.after->is_negated;
  }

  const Part& part_;
  Modifiers modifiers_;
  Bytes text_;
  /// Exact bytes near the start, which memmem() can look for.
  std::array<u8, 16> key_{};
  std::size_t key_at_ = 0;
  std::size_t key_size_ = 0;
  Places ends_;
};

/// Where a part may still start.
class Starts {
 public:
  void add(Range range) {
    if (range.least > range.most) return;
    auto first = std::ranges::lower_bound(ranges_.begin() + passed_, ranges_.end(), range.least, {},
                                          [](Range known) { return known.most + 1; });
    auto end = first;
    for (; end != ranges_.end() && end->least <= range.most + 1; ++end)
      range = {.least = smaller(range.least, end->least), .most = larger(range.most, end->most)};
    ranges_.insert(ranges_.erase(first, end), range);
  }

  /// The next stretch from `at` on. Earlier ones are forgotten.
  Range from(u64 at) {
    while (passed_ < std::ssize(ranges_) && ranges_[passed_].most < at) ++passed_;
    if (2 * passed_ > std::ssize(ranges_))
      ranges_.erase(ranges_.begin(), ranges_.begin() + std::exchange(passed_, 0));
    if (ranges_.empty() || floor == unbounded) return {.least = unbounded, .most = unbounded};
    const auto next =
        std::ranges::lower_bound(ranges_.begin() + passed_, ranges_.end(), floor, {}, &Range::most);
    if (next == ranges_.end()) return {.least = unbounded, .most = unbounded};
    return {.least = larger(larger(at, floor), next->least), .most = next->most};
  }

  /// After a gap without bound: the earliest place that the parts before it have reached.
  u64 floor = 0;

 private:
  std::vector<Range> ranges_;
  std::ptrdiff_t passed_ = 0;
};

/// Those parts of sorted ranges in which a group can start and have this anchor where it has a hit.
std::vector<Range> narrowed(const std::vector<Range>& ranges, Range distance, const AtomHits& hits) {
  std::vector<Range> kept;
  auto next = ranges.begin();
  const auto keep = [&](u64 first_hit, u64 last_hit) {
    if (last_hit < distance.least) return;
    Range allowed{.least = first_hit - smaller(first_hit, distance.most), .most = last_hit - distance.least};
    if (!kept.empty()) allowed.least = larger(allowed.least, kept.back().most + 1);
    while (next != ranges.end() && next->most < allowed.least) ++next;
    for (auto range = next;
         range != ranges.end() && range->least <= allowed.most && allowed.least <= allowed.most; ++range)
      kept.push_back(
          {.least = larger(range->least, allowed.least), .most = smaller(range->most, allowed.most)});
  };
  for (const u64 at : hits.places()) keep(at, at);
  if (hits.floods()) keep(hits.flood, unbounded);
  return kept;
}

class Front {
 public:
  Front(const Pattern& pattern, View& view, u64 enough)
      : pattern_(pattern), view_(view), enough_(enough), starts_(pattern.parts.size()) {}

  void allow(u32 first_part, std::span<const Range> ranges) {
    Starts& starts = starts_[first_part];
    if (first_part != 0) starts.floor = unbounded;
    for (const Range range : ranges) starts.add(range);
  }

  Occurrences run() {
    for (u64 front = 0; found_.count < enough_;) {
      u64 begin = unbounded;
      for (std::size_t part = first_open(front); part < starts_.size(); ++part)
        begin = smaller(begin, starts_[part].from(front).least);
      if (begin >= view_.size()) break;
      front = smaller(begin + slice_bytes, view_.size());
      for (std::size_t part = first_open(begin); part < starts_.size(); ++part) {
        for (Range range = starts_[part].from(begin); range.least < front && found_.count < enough_;
             range = starts_[part].from(range.most + 1)) {
          range.most = smaller(range.most, front - 1);
          try_part(part, range);
        }
      }
    }
    return found_;
  }

 private:
  /// The parts before an unbounded gap that has been crossed have nothing to add.
  [[nodiscard]] std::size_t first_open(u64 front) const {
    std::size_t first = 0;
    for (const Anchor& anchor : pattern_.anchors) {
      if (starts_[anchor.first_part].floor <= front) first = anchor.first_part;
    }
    return first;
  }

  void try_part(std::size_t index, Range range) {
    const Part& part = pattern_.parts[index];
    const u64 base = range.least - smaller(range.least, margin_bytes);
    Stretch stretch(part, pattern_.modifiers,
                    view_.get(base, range.most - base + part.size.most + margin_bytes));
    const u64 last = range.most - base;
    for (u64 at = stretch.find(range.least - base, last); at <= last; at = stretch.find(at + 1, last)) {
      if (index + 1 == starts_.size()) {
        found_.last = base + at;
        if (++found_.count == enough_) return;
        continue;
      }
      const Range gap = pattern_.parts[index + 1].gap;
      Starts& next = starts_[index + 1];
      if (gap.most == unbounded) {
        next.floor = smaller(next.floor, base + stretch.ends().front() + gap.least);
        if (base + at >= next.floor) return;
        continue;
      }
      for (const u64 end : stretch.ends()) next.add(gap + Range{.least = base + end, .most = base + end});
    }
  }

  const Pattern& pattern_;
  View& view_;
  u64 enough_;
  std::vector<Starts> starts_;
  Occurrences found_;
};

}  // namespace

Occurrences search(const Pattern& pattern, Range start, std::span<const AtomHits> hits, u32 first_atom,
                   u64 enough, View& view) {
  if (!has_every_atom(pattern, hits, first_atom)) return {};
  Front front(pattern, view, enough);
  const AtomHits* next = hits_of(hits, first_atom, first_atom + 1).data();
  for (auto anchor = pattern.anchors.begin(); anchor != pattern.anchors.end();) {
    const u32 first_part = anchor->first_part;
    std::vector<Range> ranges{first_part == 0 ? start : Range{.most = unbounded}};
    for (; anchor != pattern.anchors.end() && anchor->first_part == first_part; ++anchor) {
      if (anchor->is_listed) ranges = narrowed(ranges, anchor->distance, *next++);
      if (ranges.empty()) return {};
    }
    front.allow(first_part, ranges);
  }
  return front.run();
}

}  // namespace wiremill::signature::clamav
