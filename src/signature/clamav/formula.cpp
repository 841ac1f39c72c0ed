#include "signature/clamav/formula.hpp"

#include <bit>
#include <string>
#include <utility>

#include "signature/clamav/fields.hpp"

namespace wiremill::signature::clamav {
namespace {

constexpr int most_depth = 256;
constexpr Counts no_matches{};

/// As in ClamAV, neither operator binds tighter. A text is cut at its first, but the inside of brackets at
/// its last.
std::size_t find_joint(std::string_view text, bool is_bracketed) {
  std::size_t joint = std::string_view::npos;
  int open = 0;
  for (std::size_t at = 0; at < text.size() && open >= 0; ++at) {
    open += static_cast<int>(text[at] == '(') - static_cast<int>(text[at] == ')');
    if (open == 0 && (text[at] == '&' || text[at] == '|') &&
        (is_bracketed || joint == std::string_view::npos))
      joint = at;
  }
  if (open != 0) throw FormatError("the formula's brackets do not pair up");
  return joint;
}

}  // namespace

Formula::Formula(std::string_view text) {
  std::string compact(text);
  std::erase(compact, ' ');
  parse(compact, false, 0);
}

// NOLINTBEGIN(misc-no-recursion): at most most_depth deep.
u32 Formula::parse(std::string_view text, bool is_bracketed, int depth) {
  if (depth > most_depth) throw FormatError("the formula is nested too deeply");
  Node node;
  if (const std::size_t joint = find_joint(text, is_bracketed); joint != std::string_view::npos) {
    node.joint = text[joint];
    node.left = parse(text.substr(0, joint), false, depth + 1);
    node.right = parse(text.substr(joint + 1), false, depth + 1);
    node.members = nodes_[node.left].members | nodes_[node.right].members;
  } else if (text.starts_with('(')) {
    const std::size_t end = text.rfind(')');
    const u32 inside = parse(text.substr(1, end - 1), true, depth + 1);
    add_test(nodes_[inside], text.substr(end + 1));
    return inside;
  } else {
    const std::size_t end = smaller(text.find_first_of("=<>"), text.size());
    const u64 index = number_of(text.substr(0, end));
    if (index >= max_subsignatures) throw FormatError("a signature has at most 64 subsignatures");
    node.left = static_cast<u32>(index);
    node.members = Members{1} << index;
    add_test(node, text.substr(end));
    node.least_members = 0;
  }
  nodes_.push_back(node);
  return static_cast<u32>(nodes_.size() - 1);
}

void Formula::add_test(Node& node, std::string_view text) {
  if (text.empty()) return;
  if (text.find_first_of("=<>") != 0) throw FormatError(quoted(text) + " is not a test of a count");
  if (node.test != 0) throw Skipped("count_of_a_count");
  if (text.starts_with("==")) text.remove_prefix(1);
  const std::size_t comma = smaller(text.find(','), text.size());
  node.test = text.front();
  node.count = number_of(text.substr(1, comma - 1));
  if (comma != text.size()) node.least_members = number_of(text.substr(comma + 1));
  enough_ = larger(enough_, node.count + 1);
}

std::optional<Formula::Tally> Formula::tally(u32 index, const Counts& counts) const {
  const Node& node = nodes_[index];
  std::optional<Tally> found;
  if (node.joint == 0) {
    if (counts[node.left] != 0) found = {.count = counts[node.left], .members = node.members};
  } else {
    const std::optional<Tally> left = tally(node.left, counts);
    const std::optional<Tally> right = tally(node.right, counts);
    if (node.joint == '&' ? left && right : left || right) {
      found = {.count = left.value_or(Tally{}).count + right.value_or(Tally{}).count,
               .members = left.value_or(Tally{}).members | right.value_or(Tally{}).members};
    }
  }
  if (node.test == 0) return found;
  const auto [count, members] = found.value_or(Tally{});
  const bool passes = (node.test == '=' && count == node.count) || (node.test == '<' && count < node.count) ||
                      (node.test == '>' && count > node.count);
  if (!passes || std::cmp_less(std::popcount(members), node.least_members)) return std::nullopt;
  // A subsignature that passes its test counts as a member, even with no match. A group does not pass on its.
  return Tally{.count = count, .members = node.joint == 0 ? node.members : 0};
}

bool Formula::may_hold(u32 index, Members possible) const {
  const Node& node = nodes_[index];
  if ((node.members & possible) == 0) return tally(index, no_matches).has_value();
  if (node.joint == 0 || node.test == '<' || (node.test == '=' && node.count == 0)) return true;
  const bool left = may_hold(node.left, possible);
  return node.joint == '&' ? left && may_hold(node.right, possible) : left || may_hold(node.right, possible);
}
// NOLINTEND(misc-no-recursion)

bool Formula::holds(const Counts& counts) const {
  return nodes_.empty() ? counts[0] != 0 : tally(static_cast<u32>(nodes_.size() - 1), counts).has_value();
}

bool Formula::may_hold(Members possible) const {
  return nodes_.empty() ? (possible & 1) != 0 : may_hold(static_cast<u32>(nodes_.size() - 1), possible);
}

}  // namespace wiremill::signature::clamav
