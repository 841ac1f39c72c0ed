#include "signature/clamav/pattern.hpp"

#include <algorithm>

#include "signature/clamav/fields.hpp"

namespace wiremill::signature::clamav {
namespace {

/// A shorter gap of one size stands for that many wildcards, and cuts nothing.
constexpr u64 least_cutting_gap = 128;
constexpr int most_nesting = 32;

Range size_of(const Steps& steps) {
  Range size;
  for (const Step& step : steps) size = size + step.size;
  return size;
}

bool is_exact(MaskedByte byte) { return byte.mask == 0xff; }

class Parser {
 public:
  Parser(std::string_view text, Modifiers modifiers) : rest_(text), modifiers_(modifiers) {}

  std::vector<Part> parts() {
    std::vector<Part> all;
    for (Range gap;; gap = cutting_gap()) {
      has_fixed_pair_ = false;
      all.push_back(part_of(steps(0), gap));
      if (rest_.empty()) return all;
    }
  }

 private:
  bool take(char symbol) {
    if (!rest_.starts_with(symbol)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  [[noreturn]] void fail(std::string_view problem) const {
    throw FormatError(fmt::format("{} at {}", problem, rest_.empty() ? "the pattern's end" : quoted(rest_)));
  }

  /// "n", "n-", "-m" or "n-m" in brackets, which it leaves in place.
  [[nodiscard]] Range peek_range(char closing) const {
    const std::size_t end = rest_.find(closing);
    if (end == std::string_view::npos) fail("a bracket is not closed");
    const std::string_view inside = rest_.substr(1, end - 1);
    const std::size_t dash = inside.find('-');
    if (dash == std::string_view::npos) return {.least = number_of(inside), .most = number_of(inside)};
    return {.least = dash == 0 ? 0 : number_of(inside.substr(0, dash)),
            .most = dash + 1 == inside.size() ? unbounded : number_of(inside.substr(dash + 1))};
  }

  void skip_past(char closing) { rest_.remove_prefix(rest_.find(closing) + 1); }

  Range cutting_gap() {
    if (take('*')) return {.most = unbounded};
    if (!rest_.starts_with('{')) fail("a choice is not open");
    const Range gap = peek_range('}');
    skip_past('}');
    return gap;
  }

  MaskedByte byte() {
    if (rest_.size() < 2) fail("a hex digit is missing");
    u32 value = 0;
    u32 mask = 0;
    for (const char digit : rest_.substr(0, 2)) {
      if (digit != '?' && hex_digit(digit) < 0) fail("a pair of hex digits is expected");
      value = value << 4 | (digit == '?' ? 0 : hex_digit(digit));
      mask = mask << 4 | (digit == '?' ? 0 : 0xf);
    }
    rest_.remove_prefix(2);
    return {.value = static_cast<u8>(value), .mask = static_cast<u8>(mask)};
  }

  /// As many bytes and short gaps as follow each other.
  Step run(int depth) {
    Step step;
    step.run.reserve(depth == 0 ? smaller<std::size_t>(rest_.size() / 2, 256) : 0);
    for (bool follows_fixed = false; !rest_.empty();) {
      if (rest_.front() == '{') {
        const Range gap = peek_range('}');
        if (gap.least != gap.most || gap.most >= least_cutting_gap) break;
        step.run.resize(step.run.size() + gap.most);
        skip_past('}');
        follows_fixed = false;
        continue;
      }
      if (rest_.front() != '?' && hex_digit(rest_.front()) < 0) break;
      const MaskedByte next = byte();
      has_fixed_pair_ =
          has_fixed_pair_ || (depth == 0 && is_exact(next) && (follows_fixed || modifiers_.is_wide));
      follows_fixed = is_exact(next);
      step.run.push_back(modifiers_.ignores_case ? next.in_any_case() : next);
      if (modifiers_.is_wide) step.run.push_back(MaskedByte::exactly(0));
    }
    step.size = {.least = step.run.size(), .most = step.run.size()};
    return step;
  }

  Step skip() {
    const Range size = peek_range(']');
    if (size.least > size.most || size.most > most_skipped) fail("a range within 0 to 32 is expected");
    skip_past(']');
    return {.kind = Step::Kind::skip, .size = size};
  }

  // NOLINTNEXTLINE(misc-no-recursion): at most most_nesting deep.
  Step choice(int depth) {
    const bool is_negated = take('!');
    if (!take('(') || depth == most_nesting) fail("a choice is expected");
    for (const char name : {'B', 'L', 'W'}) {
      if (!rest_.starts_with(std::string{name, ')'})) continue;
      skip_past(')');
      return {.kind = Step::Kind::byte_class,
              .byte_class = {.name = name, .is_negated = is_negated},
              .size = {.least = 1, .most = 1}};
    }
    Step step{.kind = is_negated ? Step::Kind::none_of : Step::Kind::choice, .size = {.least = unbounded}};
    do {
      Steps member = steps(depth + 1);
      if (member.empty()) continue;
      const Range size = size_of(member);
      step.size = {.least = smaller(step.size.least, size.least), .most = larger(step.size.most, size.most)};
      step.members.push_back(std::move(member));
    } while (take('|'));
    if (!take(')') || step.members.empty()) fail("a choice is empty or not closed");
    if (is_negated && step.size.least != step.size.most)
      fail("a negated choice has members of unequal length");
    return step;
  }

  // NOLINTNEXTLINE(misc-no-recursion): at most most_nesting deep.
  Steps steps(int depth) {
    Steps all;
    while (true) {
      if (Step bytes = run(depth); !bytes.run.empty()) all.push_back(std::move(bytes));
      if (rest_.empty() || std::string_view("*{|)").find(rest_.front()) != std::string_view::npos) return all;
      if (rest_.front() != '[' && rest_.front() != '(' && rest_.front() != '!')
        fail("a pair of hex digits is expected");
      all.push_back(rest_.front() == '[' ? skip() : choice(depth));
    }
  }

  [[nodiscard]] Part part_of(Steps steps, Range gap) const {
    if (!has_fixed_pair_) fail("a part without two fixed bytes in a row ends");
    Part part{.gap = gap};
    if (steps.front().kind == Step::Kind::byte_class) {
      part.before = steps.front().byte_class;
      steps.erase(steps.begin());
    }
    if (steps.back().kind == Step::Kind::byte_class) {
      part.after = steps.back().byte_class;
      steps.pop_back();
    }
    if (steps.size() > 2 && steps[0].run.size() == 1 && steps[1].kind == Step::Kind::skip) {
      part.lone_byte = {steps[0].run.front(), steps[1].size};
      steps.erase(steps.begin(), steps.begin() + 2);
    }
    part.size = size_of(steps);
    part.steps = std::move(steps);
    return part;
  }

  std::string_view rest_;
  Modifiers modifiers_;
  bool has_fixed_pair_ = false;
};

/// `distance` is from the group's start to the part's.
Anchor anchor_of(const Part& part, u32 first_part, Range distance) {
  Anchor anchor{.first_part = first_part};
  for (auto step = part.steps.begin(); step != part.steps.end();) {
    // Choices of one length stay in the run as wildcards, so that its guard reaches across them.
    Run run;
    for (; step != part.steps.end() && step->size.least == step->size.most; ++step) {
      const std::size_t end = run.size() + step->size.most;
      run.insert(run.end(), step->run.begin(), step->run.end());
      run.resize(end);
    }
    const Range start = distance;
    distance = distance + Range{.least = run.size(), .most = run.size()};
    if (step != part.steps.end()) distance = distance + step++->size;
    if (const Atom atom = best_atom(run); atom.bits > anchor.atom.bits) {
      anchor.distance = start + Range{.least = atom.at, .most = atom.at};
      anchor.run = std::move(run);
      anchor.atom = atom;
    }
  }
  return anchor;
}

}  // namespace

Pattern::Pattern(std::string_view text, Modifiers modifiers)
    : parts(Parser(text, modifiers).parts()), modifiers(modifiers) {
  Range distance;
  for (u32 index = 0, first_part = 0; index < parts.size(); ++index) {
    const Part& part = parts[index];
    distance = distance + part.gap;
    if (index == 0 || part.gap.most == unbounded) {
      first_part = index;
      distance = {};
    }
    anchors.push_back(anchor_of(part, first_part, distance));
    distance = distance + part.size;
  }
}

}  // namespace wiremill::signature::clamav
