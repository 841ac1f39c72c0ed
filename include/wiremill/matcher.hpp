// Finding many byte strings at once in a buffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "wiremill/context.hpp"

namespace wiremill {

inline constexpr std::size_t max_pattern_bytes = 65'536;
inline constexpr std::size_t max_patterns = 50'000'000;
/// Of all patterns together, and of all names.
inline constexpr std::size_t max_pattern_list_bytes = std::size_t{2} << 30;

/// Byte strings, numbered from 0.
class PatternList {
 public:
  /// Reads a list as docs/scan.md describes it. `source` is for messages. Throws FormatError.
  static PatternList parse(std::string_view text, std::string_view source);

  /// As parse(); "-" is standard input. Throws IoError too.
  static PatternList read(const std::filesystem::path& path);

  /// Throws UsageError for an empty pattern, or beyond the limits above.
  void add(std::string_view bytes, std::string_view name = {});

  /// What parse() took literally although the writer may not have meant it. Empty if nothing.
  [[nodiscard]] const std::string& doubt() const { return doubt_; }

  [[nodiscard]] std::size_t size() const { return places_.size() - 1; }
  [[nodiscard]] std::size_t total_bytes() const { return bytes_.size(); }
  [[nodiscard]] std::string_view bytes(std::size_t index) const {
    return {bytes_.data() + places_[index].bytes, places_[index + 1].bytes - places_[index].bytes};
  }

  /// Empty if it has none.
  [[nodiscard]] std::string_view name(std::size_t index) const {
    return {names_.data() + places_[index].name, places_[index + 1].name - places_[index].name};
  }

  /// The name; or else the bytes, if they are readable text; or else "hex:" and their digits.
  [[nodiscard]] std::string label(std::size_t index) const;
  [[nodiscard]] std::size_t label_size(std::size_t index) const {
    const std::size_t stored = stored_label(index).size();
    return stored != 0 ? stored : hex_prefix.size() + 2 * bytes(index).size();
  }
  [[nodiscard]] std::size_t longest_label() const { return longest_label_; }

  /// Returns the label's end. It may overwrite `label_slack` bytes more.
  char* write_label(std::size_t index, char* to) const;
  static constexpr std::size_t label_slack = 32;

  static constexpr std::string_view hex_prefix = "hex:";

 private:
  /// Empty if the label is in hex.
  [[nodiscard]] std::string_view stored_label(std::size_t index) const {
    if (!name(index).empty()) return name(index);
    return is_text_[index] ? bytes(index) : std::string_view();
  }

  struct Place {
    std::uint32_t bytes = 0;
    std::uint32_t name = 0;
  };

  std::string bytes_;
  std::string names_;
  std::vector<Place> places_{1};
  std::vector<bool> is_text_;
  std::size_t longest_label_ = 0;
  std::string doubt_;
};

struct MatcherOptions {
  /// Of ASCII letters.
  bool ignore_case = false;
};

struct Match {
  /// Of the match's first byte.
  std::uint64_t offset;
  std::uint32_t pattern;

  auto operator<=>(const Match&) const = default;
};

/// Bytes in host or GPU memory. On the GPU, they must be ready on gpu_input_stream().
struct Buffer {
  const void* data = nullptr;
  std::size_t size = 0;
  Device device = Device::cpu;
};

namespace scanning {
class Automaton;
}

/// Compiled patterns. Copies share the tables, and several threads may search at once.
///
/// A search gives every occurrence of every pattern, by offset and then by pattern. It throws DeviceError, or
/// Cancelled soon after `cancel` is requested.
class Matcher {
 public:
  /// Throws UsageError if there are no patterns.
  Matcher(const Context& context, PatternList patterns, const MatcherOptions& options = {});

  [[nodiscard]] const PatternList& patterns() const;
  [[nodiscard]] std::size_t table_bytes() const;

  [[nodiscard]] std::vector<Match> find(const Context& context, const Buffer& text,
                                        const std::stop_token& cancel = {}) const;

  /// Hands the matches over a batch at a time, in bounded memory.
  void find(const Context& context, const Buffer& text,
            const std::function<void(std::span<const Match>)>& take,
            const std::stop_token& cancel = {}) const;

  /// How often each pattern occurs.
  [[nodiscard]] std::vector<std::uint64_t> count(const Context& context, const Buffer& text,
                                                 const std::stop_token& cancel = {}) const;

  [[nodiscard]] const scanning::Automaton& automaton() const { return *automaton_; }

 private:
  std::shared_ptr<const scanning::Automaton> automaton_;
};

}  // namespace wiremill
