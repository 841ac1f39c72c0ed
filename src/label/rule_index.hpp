#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/portable.hpp"

namespace wiremill::label {

/// One value, a prefix's worth, or all. So two ranges either nest or do not meet.
struct Range {
  u128 low = 0;
  u128 high = ~u128{0};

  [[nodiscard]] bool is_any() const { return *this == Range{}; }
  bool operator==(const Range&) const = default;
};

/// Places in a Point and a Box.
namespace axis {
enum : u8 { src_ip, dst_ip, src_port, dst_port, protocol, count };
}

struct Point {
  std::array<u128, axis::count> at;
  Nanoseconds start;
  Nanoseconds end;
};

struct Box {
  std::array<Range, axis::count> ranges;
  Nanoseconds start = -end_of_time;
  Nanoseconds end = end_of_time;
};

/// Finds the first of many rules that matches a flow. Each level of a tree sorts the rules by their ranges on
/// one axis, and the last by time. No rule is stored twice.
class RuleIndex {
 public:
  explicit RuleIndex(std::vector<Box> rules);

  /// In either direction. The number of rules if none matches.
  [[nodiscard]] u32 first_match(Point flow) const;

 private:
  static constexpr u32 none = ~0U;

  struct Node {
    enum class Kind : u8 { few, by_range, by_time };

    Kind kind;
    u8 axis;
    u32 first_rule;
    /// Of order_ or, by range, of edges_.
    u32 begin;
    u32 end;
    u32 any = none;        ///< By range: the node of the rules that leave this axis open.
    u32 directory = none;  ///< By range, if it has many edges.
  };

  /// Narrows the search among a node's edges, by cutting their span into equal parts.
  struct Directory {
    u128 lowest;
    int shift;
    /// For each part and one more, the last edge that is not above its start.
    std::vector<u32> edges;
  };

  /// The rules that have one range.
  struct Branch {
    u32 node;
    u32 enclosing;
  };

  /// Of the rules under one place of order_, when a by-time node's places are read as a search tree.
  struct Window {
    Nanoseconds start;
    Nanoseconds end;
    Nanoseconds latest_end;
    u32 first_rule;
  };

  u32 build(u32 begin, u32 end, u8 axis);
  void build_by_range(Node& node);
  void build_directory(Node& node);
  [[nodiscard]] u32 edge_of(const Node& node, u128 value) const;
  void build_windows(u32 begin, u32 end);
  void search(u32 index, const Point& flow, u32& best) const;
  void search_windows(u32 begin, u32 end, const Point& flow, u32& best) const;

  std::vector<Box> rules_;
  std::vector<u32> order_;
  std::vector<Node> nodes_;
  std::vector<Branch> branches_;
  /// Where the innermost range changes, and the branch that holds from there on.
  std::vector<u128> edges_;
  std::vector<u32> innermost_;
  std::vector<Directory> directories_;
  std::vector<Window> windows_;
  u32 root_;
};

}  // namespace wiremill::label
