// Pattern sets, and the texts to search for them.
#pragma once

#include <array>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/resources.hpp"
#include "wiremill/matcher.hpp"

namespace wiremill::bench {

inline constexpr std::array<std::string_view, 4> set_kinds{"random-32", "random-6-50", "domains", "phrases"};

class Workloads {
 public:
  /// Takes a file of real text, compressed or not.
  explicit Workloads(const std::filesystem::path& prose);

  [[nodiscard]] PatternList patterns(std::string_view kind, std::size_t count) const;

  /// Random bytes for the random sets, and else the prose over and over. A pattern is planted in every 64
  /// KiB.
  void fill_text(ThreadPool& pool, std::string_view kind, const PatternList& patterns,
                 std::span<char> text) const;

 private:
  std::string prose_;
  /// As they occur, so a random one is likely to be common.
  std::vector<std::string_view> words_;
};

}  // namespace wiremill::bench
