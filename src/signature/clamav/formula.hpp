#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "core/portable.hpp"

namespace wiremill::signature::clamav {

inline constexpr std::size_t max_subsignatures = 64;

/// A bit for each subsignature.
using Members = u64;
using Counts = std::array<u64, max_subsignatures>;

/// A condition on how often subsignatures have matched.
class Formula {
 public:
  /// That the first has matched.
  Formula() = default;
  /// Throws FormatError.
  explicit Formula(std::string_view text);

  [[nodiscard]] Members members() const { return nodes_.empty() ? 1 : nodes_.back().members; }
  /// No larger count changes the result.
  [[nodiscard]] u64 enough() const { return enough_; }

  [[nodiscard]] bool holds(const Counts& counts) const;
  /// False only if it cannot hold while all but these subsignatures have no match.
  [[nodiscard]] bool may_hold(Members possible) const;

 private:
  struct Node {
    /// '&', '|', or 0 for one subsignature.
    char joint = 0;
    /// '=', '<', '>', or 0 for none.
    char test = 0;
    u32 left = 0;
    u32 right = 0;
    u64 count = 0;
    u64 least_members = 0;
    Members members = 0;
  };

  struct Tally {
    u64 count = 0;
    Members members = 0;
  };

  u32 parse(std::string_view text, bool is_bracketed, int depth);
  void add_test(Node& node, std::string_view text);
  [[nodiscard]] std::optional<Tally> tally(u32 index, const Counts& counts) const;
  [[nodiscard]] bool may_hold(u32 index, Members possible) const;

  /// The root is the last.
  std::vector<Node> nodes_;
  u64 enough_ = 1;
};

}  // namespace wiremill::signature::clamav
