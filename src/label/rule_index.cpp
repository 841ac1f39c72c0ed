#include "label/rule_index.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

// NOLINTBEGIN(misc-no-recursion): the depth is the number of axes, or a logarithm.
namespace wiremill::label {
namespace {

template <class Axes>
void turn_round(Axes& axes) {
  std::swap(axes[axis::src_ip], axes[axis::dst_ip]);
  std::swap(axes[axis::src_port], axes[axis::dst_port]);
}

bool contains(const Box& rule, const Point& flow) {
  if (flow.end < rule.start || rule.end < flow.start) return false;
  for (u8 at = 0; at < axis::count; ++at) {
    if (flow.at[at] < rule.ranges[at].low || rule.ranges[at].high < flow.at[at]) return false;
  }
  return true;
}

}  // namespace

RuleIndex::RuleIndex(std::vector<Box> rules)
    : rules_(std::move(rules)), order_(rules_.size()), windows_(rules_.size()) {
  // Direction means nothing, so the narrower end can come first, where it sorts the rules best.
  for (Box& rule : rules_) {
    const auto width = [&](u8 at) { return rule.ranges[at].high - rule.ranges[at].low; };
    if (std::pair(width(axis::dst_ip), width(axis::dst_port)) <
        std::pair(width(axis::src_ip), width(axis::src_port)))
      turn_round(rule.ranges);
  }
  std::iota(order_.begin(), order_.end(), 0);
  root_ = build(0, static_cast<u32>(order_.size()), 0);
}

u32 RuleIndex::build(u32 begin, u32 end, u8 axis) {
  constexpr u32 few = 2;
  if (begin == end) return none;
  const auto rules = std::span(order_).subspan(begin, end - begin);
  while (axis < axis::count &&
         std::ranges::all_of(rules, [&](u32 rule) { return rules_[rule].ranges[axis].is_any(); }))
    ++axis;
  Node node{.kind = Node::Kind::few,
            .axis = axis,
            .first_rule = std::ranges::min(rules),
            .begin = begin,
            .end = end};
  if (rules.size() > few && axis < axis::count) {
    build_by_range(node);
  } else if (rules.size() > few) {
    node.kind = Node::Kind::by_time;
    std::ranges::sort(rules, {}, [&](u32 rule) { return rules_[rule].start; });
    build_windows(begin, end);
  }
  nodes_.push_back(node);
  return static_cast<u32>(nodes_.size() - 1);
}

void RuleIndex::build_by_range(Node& node) {
  const auto range_of = [&](u32 rule) -> const Range& { return rules_[rule].ranges[node.axis]; };
  // A range comes before those inside it.
  std::sort(order_.begin() + node.begin, order_.begin() + node.end, [&](u32 a, u32 b) {
    return std::tie(range_of(a).low, range_of(b).high) < std::tie(range_of(b).low, range_of(a).high);
  });
  std::vector<std::pair<u128, u32>> edges{{0, none}};
  std::vector<std::pair<u128, u32>> open;
  const auto innermost = [&] { return open.empty() ? none : open.back().second; };
  const auto close_before = [&](u128 value) {
    while (!open.empty() && open.back().first < value) {
      const u128 after = open.back().first + 1;
      open.pop_back();
      edges.emplace_back(after, innermost());
    }
  };
  for (u32 begin = node.begin, end = begin; begin < node.end; begin = end) {
    const Range range = range_of(order_[begin]);
    while (end < node.end && range_of(order_[end]) == range) ++end;
    const u32 child = build(begin, end, node.axis + 1);
    if (range.is_any()) {
      node.any = child;
      continue;
    }
    close_before(range.low);
    branches_.push_back({.node = child, .enclosing = innermost()});
    open.emplace_back(range.high, branches_.size() - 1);
    edges.emplace_back(range.low, innermost());
  }
  close_before(Range{}.high);

  node.kind = Node::Kind::by_range;
  node.begin = static_cast<u32>(edges_.size());
  for (const auto& [value, branch] : edges) {
    edges_.push_back(value);
    innermost_.push_back(branch);
  }
  node.end = static_cast<u32>(edges_.size());
  if (edges.size() > 16) build_directory(node);
}

void RuleIndex::build_directory(Node& node) {
  Directory directory{.lowest = edges_[node.begin + 1], .shift = 0};
  const u128 span = edges_[node.end - 1] - directory.lowest;
  while (span >> directory.shift >= 2 * u128{node.end - node.begin}) ++directory.shift;
  u32 edge = node.begin;
  for (u128 part = 0; part <= span >> directory.shift; ++part) {
    while (edge + 1 < node.end && edges_[edge + 1] <= directory.lowest + (part << directory.shift)) ++edge;
    directory.edges.push_back(edge);
  }
  directory.edges.push_back(node.end - 1);
  node.directory = static_cast<u32>(directories_.size());
  directories_.push_back(std::move(directory));
}

/// The last edge that is not above the value. A node's first is 0.
u32 RuleIndex::edge_of(const Node& node, u128 value) const {
  u32 edge = node.begin;
  u32 count = node.end - node.begin;
  if (node.directory != none) {
    const Directory& directory = directories_[node.directory];
    if (value < directory.lowest) return edge;
    const auto part = static_cast<std::size_t>(
        smaller<u128>((value - directory.lowest) >> directory.shift, directory.edges.size() - 2));
    edge = directory.edges[part];
    count = directory.edges[part + 1] - edge + 1;
  }
  for (u32 half = count / 2; half != 0; count -= half, half = count / 2)
    edge += edges_[edge + half] <= value ? half : 0;
  return edge;
}

void RuleIndex::build_windows(u32 begin, u32 end) {
  const u32 middle = std::midpoint(begin, end);
  const Box& rule = rules_[order_[middle]];
  Window window{.start = rule.start, .end = rule.end, .latest_end = rule.end, .first_rule = order_[middle]};
  for (const auto& [first, last] : {std::pair(begin, middle), std::pair(middle + 1, end)}) {
    if (first == last) continue;
    build_windows(first, last);
    const Window& below = windows_[std::midpoint(first, last)];
    window.latest_end = larger(window.latest_end, below.latest_end);
    window.first_rule = smaller(window.first_rule, below.first_rule);
  }
  windows_[middle] = window;
}

void RuleIndex::search_windows(u32 begin, u32 end, const Point& flow, u32& best) const {
  while (begin < end) {
    const u32 middle = std::midpoint(begin, end);
    const Window& window = windows_[middle];
    if (window.latest_end < flow.start || window.first_rule >= best) return;
    if (window.start > flow.end) {
      end = middle;
      continue;
    }
    if (window.end >= flow.start) best = smaller(best, order_[middle]);
    search_windows(begin, middle, flow, best);
    begin = middle + 1;
  }
}

void RuleIndex::search(u32 index, const Point& flow, u32& best) const {
  for (; index != none && nodes_[index].first_rule < best; index = nodes_[index].any) {
    const Node& node = nodes_[index];
    if (node.kind == Node::Kind::by_range) {
      for (u32 branch = innermost_[edge_of(node, flow.at[node.axis])]; branch != none;
           branch = branches_[branch].enclosing)
        search(branches_[branch].node, flow, best);
    } else if (node.kind == Node::Kind::by_time) {
      search_windows(node.begin, node.end, flow, best);
    } else {
      for (u32 at = node.begin; at < node.end; ++at) {
        if (order_[at] < best && contains(rules_[order_[at]], flow)) best = order_[at];
      }
    }
  }
}

u32 RuleIndex::first_match(Point flow) const {
  auto best = static_cast<u32>(rules_.size());
  search(root_, flow, best);
  turn_round(flow.at);
  search(root_, flow, best);
  return best;
}

}  // namespace wiremill::label
// NOLINTEND(misc-no-recursion)
