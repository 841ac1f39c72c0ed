#include "signature/yara/needles.hpp"

#include <yara/re.h>

#include <algorithm>
#include <iterator>
#include <utility>

namespace wiremill::signature::yara {
namespace {

/// libyara matches so far in both directions from its own atom.
constexpr u64 longest_match = u64{2} * YR_RE_SCAN_LIMIT;
constexpr std::size_t most_alternatives = 1024;
constexpr int most_repeats_written_out = 32;
constexpr int most_depth = 200;

std::optional<MaskedByte> single_byte_of(const RE_NODE& node) {
  switch (node.type) {
    case RE_NODE_LITERAL: return MaskedByte::exactly(static_cast<u8>(node.value));
    case RE_NODE_MASKED_LITERAL:
      return MaskedByte{.value = static_cast<u8>(node.value & node.mask), .mask = static_cast<u8>(node.mask)};
    case RE_NODE_CLASS: {
      std::optional<MaskedByte> shared;
      for (u32 byte = 0; byte < 256 && node.re_class->negated == 0; ++byte) {
        const MaskedByte member = MaskedByte::exactly(static_cast<u8>(byte));
        if ((node.re_class->bitmap[byte / 8] >> byte % 8 & 1) != 0)
          shared = shared.value_or(member).or_else(member);
      }
      return shared.value_or(MaskedByte{});
    }
    case RE_NODE_ANY:
    case RE_NODE_WORD_CHAR:
    case RE_NODE_NON_WORD_CHAR:
    case RE_NODE_SPACE:
    case RE_NODE_NON_SPACE:
    case RE_NODE_DIGIT:
    case RE_NODE_NON_DIGIT: return MaskedByte{};
    default: return std::nullopt;
  }
}

// NOLINTBEGIN(misc-no-recursion): at most most_depth deep.
/// Goes through nodes that follow each other, and keeps the best of what they offer.
class Sequence {
 public:
  static Needles of(const RE_NODE& node, int depth) {
    Sequence sequence;
    sequence.add(node, depth);
    sequence.end_run();
    sequence.best_.longest = smaller(sequence.longest_, longest_match);
    return std::move(sequence.best_);
  }

 private:
  void offer(Needles needles) {
    if (needles.weakest().bits > best_.weakest().bits) best_ = std::move(needles);
  }

  void end_run() {
    if (!run_.empty()) offer({.runs = {std::exchange(run_, {})}});
  }

  void add_unknown(u64 longest) {
    end_run();
    longest_ += longest;
  }

  void add(const RE_NODE& node, int depth) {
    if (const std::optional<MaskedByte> byte = single_byte_of(node)) {
      run_.push_back(*byte);
      ++longest_;
      return;
    }
    switch (depth < most_depth ? node.type : 0) {
      case RE_NODE_CONCAT:
        for (const RE_NODE* child = node.children_head; child != nullptr; child = child->next_sibling)
          add(*child, depth + 1);
        break;
      case RE_NODE_ALT: add_choice(node, depth); break;
      case RE_NODE_PLUS: add_repeats(*node.children_head, 1, RE_MAX_RANGE, depth); break;
      case RE_NODE_RANGE: add_repeats(*node.children_head, node.start, node.end, depth); break;
      case RE_NODE_RANGE_ANY: add_repeats({.type = RE_NODE_ANY}, node.start, node.end, depth); break;
      case RE_NODE_EMPTY:
      case RE_NODE_ANCHOR_START:
      case RE_NODE_ANCHOR_END:
      case RE_NODE_WORD_BOUNDARY:
      case RE_NODE_NON_WORD_BOUNDARY: break;
      default: add_unknown(longest_match);
    }
  }

  void add_repeats(const RE_NODE& node, int least, int most, int depth) {
    if (const std::optional<MaskedByte> byte = single_byte_of(node)) {
      const auto written = static_cast<std::size_t>(smaller(least, most_repeats_written_out));
      run_.insert(run_.end(), written, *byte);
      longest_ += most;
      if (std::cmp_equal(written, most)) return;
      end_run();
      run_.assign(written, *byte);
      return;
    }
    Needles once = of(node, depth + 1);
    add_unknown(once.longest * most);
    if (least > 0) offer(std::move(once));
  }

  void add_choice(const RE_NODE& node, int depth) {
    Needles all;
    bool is_covered = true;
    for (std::vector<const RE_NODE*> waiting{&node}; !waiting.empty();) {
      const RE_NODE& branch = *waiting.back();
      waiting.pop_back();
      if (branch.type == RE_NODE_ALT) {
        for (const RE_NODE* child = branch.children_head; child != nullptr; child = child->next_sibling)
          waiting.push_back(child);
        continue;
      }
      Needles own = of(branch, depth + 1);
      is_covered = is_covered && !own.runs.empty();
      all.longest = larger(all.longest, own.longest);
      std::ranges::move(own.runs, std::back_inserter(all.runs));
    }
    add_unknown(all.longest);
    if (is_covered && all.runs.size() <= most_alternatives) offer(std::move(all));
  }

  Run run_;
  Needles best_;
  u64 longest_ = 0;
};
// NOLINTEND(misc-no-recursion)

/// A mask that takes only some of a letter's bits may stand for a class, whose other case it does not cover.
Run in_any_case(Run run) {
  for (MaskedByte& byte : run)
    byte = byte.mask == 0xff ? byte.in_any_case()
                             : byte.or_else({.value = static_cast<u8>(byte.value ^ 0x20), .mask = byte.mask});
  return run;
}

/// libyara does not tell the range of keys.
std::vector<Run> under_every_key(const std::vector<Run>& runs) {
  std::vector<Run> all;
  for (u32 key = 0; key < 256; ++key) {
    for (const Run& run : runs) {
      for (MaskedByte& byte : all.emplace_back(run)) byte.value ^= key;
    }
  }
  return all;
}

}  // namespace

Atom Needles::weakest() const {
  Atom weakest = runs.empty() ? Atom{} : best_atom(runs.front());
  for (const Run& run : runs) {
    const Atom atom = best_atom(run);
    weakest = {.size = smaller(weakest.size, atom.size), .bits = smaller(weakest.bits, atom.bits)};
  }
  return weakest;
}

Needles needles_of(const RE_NODE& root) { return Sequence::of(root, 0); }

String::String(const YR_STRING& string, std::optional<Needles> parsed)
    : has_long_jump(STRING_IS_CHAIN_PART(&string)) {
  if (!parsed) {
    parsed = {.runs = {{}}, .longest = static_cast<u64>(string.length)};
    for (const u8 byte : std::span(string.string, string.length))
      parsed->runs.front().push_back(MaskedByte::exactly(byte));
  }
  // The spellings of base64 already have the modifiers in them.
  const bool is_wide =
      STRING_IS_WIDE(&string) && !STRING_IS_BASE64(&string) && !STRING_IS_BASE64_WIDE(&string);
  needles.longest = parsed->longest * (is_wide ? 2 : 1);
  for (Run& run : parsed->runs) {
    if (STRING_IS_NO_CASE(&string)) run = in_any_case(std::move(run));
    if (is_wide) needles.runs.push_back(widened(run));
    // With xor, libyara also accepts the plain form of a wide string.
    if (!is_wide || STRING_IS_ASCII(&string) || STRING_IS_XOR(&string))
      needles.runs.push_back(std::move(run));
  }
  if (STRING_IS_XOR(&string)) needles.runs = under_every_key(needles.runs);
  if (STRING_IS_FIXED_OFFSET(&string) && STRING_IS_LITERAL(&string) && !has_long_jump &&
      string.fixed_offset >= 0)
    place = string.fixed_offset;
}

}  // namespace wiremill::signature::yara
