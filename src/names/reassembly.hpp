#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/portable.hpp"

namespace wiremill::names {

/// The start of a byte stream, from pieces in any order. Where they overlap, what joined first stays.
class Reassembly {
 public:
  /// The largest ClientHello, with room for its records' headers.
  static constexpr std::size_t max_bytes = 66'000;

  /// As far as there is no gap.
  [[nodiscard]] std::string_view start() const { return start_; }

  /// Returns whether start() has grown.
  bool add(u64 offset, std::string_view bytes) {
    if (offset >= max_bytes) return false;
    if (offset > start_.size()) {
      if (std::string& waiting = ahead_[offset]; waiting.size() < bytes.size()) waiting = bytes;
      return false;
    }
    const std::size_t before = start_.size();
    join(offset, bytes);
    while (!ahead_.empty() && ahead_.begin()->first <= start_.size()) {
      const auto next = ahead_.extract(ahead_.begin());
      join(next.key(), next.mapped());
    }
    return start_.size() > before;
  }

 private:
  void join(std::size_t offset, std::string_view bytes) {
    if (offset + bytes.size() > start_.size()) start_ += bytes.substr(start_.size() - offset);
  }

  std::string start_;
  std::map<std::size_t, std::string> ahead_;
};

}  // namespace wiremill::names
