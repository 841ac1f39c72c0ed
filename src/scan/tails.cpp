#include "scan/tails.hpp"

#include <algorithm>
#include <optional>

#include "scan/tangles.hpp"

namespace wiremill::scanning {
namespace {

class Grower {
 public:
  explicit Grower(const u8* pattern_bytes) : pattern_bytes_(pattern_bytes) {}

  /// A tree can be as deep as a pattern is long, so this keeps its own stack.
  void add_tree(std::span<Tail> tails) {
    const u64 state = tails.front().state;
    forest.edges.emplace_back(state, put_off({.tails = tails, .right = 0, .left = -1, .next = no_node}));
    while (!waiting_.empty()) {
      const auto [node, group] = waiting_.back();
      waiting_.pop_back();
      grow(node, group);
    }
  }

  Forest forest;

 private:
  /// Tails that agree, as far as they reach, on the bytes between `left` and `right`.
  struct Group {
    std::span<Tail> tails;
    i32 right;
    i32 left;
    u32 next;
    /// At most how many branches and long tails a walk through them has besides.
    std::size_t detours = 0;
  };

  static constexpr std::size_t most_detours = 64;
  static bool is_long(const Tail& tail) { return tail.leaf.size > head_bytes; }

  static constexpr int past_the_end = -1;

  [[nodiscard]] int byte_of(const Tail& tail, i32 offset) const {
    const auto at = static_cast<u32>(offset - tail.leaf.offset);
    return at < tail.leaf.size ? pattern_bytes_[tail.leaf.bytes_at + at] : past_the_end;
  }

  /// Moves `offset` on to where the tails differ, or else to where all have ended.
  bool find_difference(std::span<const Tail> tails, i32& offset, i32 step) const {
    for (;; offset += step) {
      const int first = byte_of(tails.front(), offset);
      if (std::ranges::any_of(tails, [&](const Tail& tail) { return byte_of(tail, offset) != first; }))
        return true;
      if (first == past_the_end) return false;
    }
  }

  std::optional<i32> choose_offset(Group& group) const {
    constexpr std::size_t most_in_a_list = 2;
    if (group.tails.size() <= most_in_a_list) return std::nullopt;
    if (find_difference(group.tails, group.right, 1)) return group.right;
    if (find_difference(group.tails, group.left, -1)) return group.left;
    return std::nullopt;
  }

  u32 new_node() {
    forest.nodes.emplace_back();
    return static_cast<u32>(forest.nodes.size() - 1);
  }

  u32 put_off(const Group& group) { return waiting_.emplace_back(new_node(), group).first; }

  void grow(u32 node, Group group) {
    const std::optional<i32> offset = choose_offset(group);
    if (!offset) {
      for (Tail& tail : group.tails) {
        tail.is_tangled = is_long(tail) && group.detours++ > most_detours;
        const u32 next = &tail == &group.tails.back() ? group.next : new_node();
        forest.nodes[node] = tail.leaf;
        node = forest.nodes[node].next = next;
      }
      return;
    }
    const auto byte = [&](const Tail& tail) { return byte_of(tail, *offset); };
    if (!std::ranges::is_sorted(group.tails, {}, byte)) std::ranges::sort(group.tails, {}, byte);
    ++group.detours;
    // The tails that have ended come first, and are due whatever the byte is.
    for (std::span<Tail> rest = group.tails; !rest.empty(); rest = rest.subspan(group.tails.size())) {
      const int value = byte(rest.front());
      group.tails = {rest.begin(), std::ranges::upper_bound(rest, value, {}, byte)};
      const u32 child = put_off(group);
      if (value == past_the_end) {
        group.next = child;
        group.detours += std::ranges::count_if(group.tails, is_long);
      } else {
        forest.edges.emplace_back(key_from_branch(node, static_cast<u8>(value)), child);
      }
    }
    forest.nodes[node] = {.next = group.next, .pattern = Node::branch, .offset = *offset};
  }

  const u8* pattern_bytes_;
  std::vector<std::pair<u32, Group>> waiting_;
};

}  // namespace

Forest grow_forest(std::span<Tail> tails, const u8* pattern_bytes) {
  Grower grower(pattern_bytes);
  grower.forest.nodes.reserve(tails.size() + tails.size() / 2);
  grower.forest.edges.reserve(tails.size() + tails.size() / 2);
  for (auto begin = tails.begin(), end = begin; begin != tails.end(); begin = end) {
    end = std::find_if(begin, tails.end(), [&](const Tail& tail) { return tail.state != begin->state; });
    grower.add_tree({begin, end});
  }
  return std::move(grower.forest);
}

}  // namespace wiremill::scanning
