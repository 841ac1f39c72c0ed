#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "core/memory.hpp"
#include "scan/tables.hpp"
#include "wiremill/matcher.hpp"

namespace wiremill::scanning {

/// The share of each byte in a mix of prose, code and binary files.
std::array<float, 256> usual_shares(u8 byte_mask);

/// Guesses how often a few bytes occur in a text that nobody has seen yet. Half of the guess takes the text
/// to be like the patterns, by a Markov model of them; the other half takes it to be prose and binary files.
class Rarity {
 public:
  /// `byte_mask` drops the bits that the filters ignore.
  Rarity(const PatternList& patterns, u8 byte_mask);

  /// The guesses for one pattern. It keeps its memory from one to the next.
  class Odds {
   public:
    void assess(const Rarity& rarity, std::string_view pattern);

    struct Span {
      u32 at;
      /// That one place in the text holds any of its grams.
      double odds;
    };

    /// The pattern must be long enough.
    Span rarest_span(u32 gram_bytes, u32 stride);

    [[nodiscard]] double of_gram(u32 at, u32 gram_bytes) const;

   private:
    /// The odds of a byte: alone, after the one before it, and after the two before it.
    struct Chances {
      float alone;
      float after_one;
      float after_two;
      /// Raised, because words are easier to foresee than their last two letters suggest.
      float after_more;
      float usual_alone;
      float usual_after_one;
    };

    std::vector<Chances> bytes_;
    std::vector<double> grams_;
  };

 private:
  [[nodiscard]] u16* triples() const { return reinterpret_cast<u16*>(triples_.get()); }

  u8 byte_mask_;
  std::array<float, 256> usual_{};
  std::array<float, 256> alone_{};
  std::array<u32, 256> singles_{};
  std::vector<u32> pairs_ = std::vector<u32>(1 << 16);
  /// Absent for a set too small to fill it.
  Block triples_;
};

}  // namespace wiremill::scanning
