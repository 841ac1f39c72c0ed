#include <gmock/gmock.h>

#include <bitset>
#include <random>

#include "core/placement.hpp"
#include "scan/buffer_search.hpp"
#include "support/scan_run.hpp"
#include "wiremill/error.hpp"

namespace wiremill::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Matches = std::vector<Match>;

class Matching : public Scanning {
 protected:
  /// On the GPU, every other search is of text that lies there, at an odd address.
  Matches find(const Matcher& matcher, const Bytes& text) {
    const Context where = context();
    const std::vector<char> exact(text.begin(), text.end());  // So that a sanitizer sees any read beyond it.
    Buffer buffer{.data = exact.data(), .size = exact.size()};
    Block resident;
    if (GetParam() == Device::gpu && ++searches_ % 2 == 0) {
      const Bytes shifted = Bytes(searches_ / 2 % 16, 'a') + text;
      resident = copy_to(Device::gpu, where.resources(), shifted.data(), shifted.size());
      buffer = {
          .data = resident.get() + shifted.size() - text.size(), .size = text.size(), .device = Device::gpu};
    }
    Matches matches;
    const scanning::Job job{
        .resources = where.resources(), .automaton = matcher.automaton(), .limits = limits, .stop = {}};
    const Device used = search_buffer(job, buffer, [&](const scanning::Found& found) {
      for (const scanning::Hit hit : found.hits)
        matches.push_back(
            {.offset = found.at + scanning::start_of(hit), .pattern = scanning::pattern_of(hit)});
    });
    EXPECT_EQ(used, GetParam());
    return matches;
  }

  Matches find(const std::vector<Bytes>& patterns, const Bytes& text) {
    return find(Matcher(context(), list_of(patterns), matcher_options), text);
  }

  [[nodiscard]] std::vector<u64> count(const std::vector<Bytes>& patterns, const Bytes& text) const {
    return Matcher(context(), list_of(patterns)).count(context(), {.data = text.data(), .size = text.size()});
  }

 private:
  std::size_t searches_ = 0;
};

RUN_ON_EACH_DEVICE(Matching);

Bytes repeated(const Bytes& unit, std::size_t times) {
  Bytes all;
  for (; times > 0; --times) all += unit;
  return all;
}

TEST_P(Matching, APatternInsideAnotherIsFound) {
  EXPECT_EQ(find({"acted", "abstracted", "abstractedness"}, "abstracted"), (Matches{{0, 1}, {5, 0}}));
}

TEST_P(Matching, ZeroBytesAreBytesLikeAnyOther) {
  EXPECT_EQ(find({"\0abc"s, "c\0"s}, "abc\0abc"s), (Matches{{2, 1}, {3, 0}}));
  EXPECT_EQ(find({"MZ" + zeros(8), "\0"s + "\1"}, zeros(100'000)), Matches{});
  EXPECT_EQ(find({"a"}, ""), Matches{});
}

TEST_P(Matching, EqualPatternsAreEachReported) {
  EXPECT_EQ(find({"ab", "ab", "ab", "b", "ab"}, "ab"), (Matches{{0, 0}, {0, 1}, {0, 2}, {0, 4}, {1, 3}}));
}

TEST_P(Matching, OnlyAsciiLettersHaveCases) {
  matcher_options.ignore_case = true;
  EXPECT_EQ(find({"zZ", "[@", "\xc4"}, "Zz{`[@\xe4\xc4"), (Matches{{0, 0}, {4, 1}, {7, 2}}));
}

TEST_P(Matching, AMatchIsFoundOnceAcrossEveryBorder) {
  limits = {.window_bytes = 700, .piece_bytes = 300};
  const Bytes pattern = "a pattern that is 27 bytes.";
  const Matcher matcher(context(), list_of({pattern}));
  for (u64 at = 0; at + pattern.size() <= 750; at += at > 250 ? 1 : 7)
    ASSERT_EQ(find(matcher, Bytes(750, ' ').replace(at, pattern.size(), pattern)), (Matches{{at, 0}}));
}

TEST_P(Matching, AFloodOfMillionsIsWhole) {
  const Bytes text(5'000'000, 'A');
  EXPECT_THAT(count({"AAAA", Bytes(max_pattern_bytes, 'A')}, text),
              ElementsAre(4'999'997, 5'000'001 - max_pattern_bytes));
}

TEST_P(Matching, LongRepetitivePatternsNeedEveryByte) {
  const Bytes unit = "00000000001";
  const Bytes broken = repeated(unit, 1000) + "0" + repeated(unit, 1000);
  const Bytes text = repeated(unit, 100'000) + "0" + repeated(unit, 2000);
  EXPECT_THAT(count({broken, repeated(unit, 3000), repeated(unit, 1500) + "00" + unit}, text),
              ElementsAre(1, 97'001, 0));
}

struct RandomCase {
  explicit RandomCase(u64 seed) : random(seed) {
    const std::array<Bytes, 5> alphabets{"ab", "aA\0 "s, "ACGTacgt", "etaoin shrdlu[{@`ZzEe", ""};
    alphabet = alphabets[seed % alphabets.size()];
    const std::size_t shortest = 1 + random() % 16;
    const std::size_t longest = shortest + std::array{0, 3, 40, 700}[random() % 4];
    const std::size_t size = random() % 20'000;
    while (text.size() < size)
      text += random() % 8 == 0 ? repeated(word(1 + random() % 7), random() % 200) : word(random() % 300);
    patterns.resize(1 + random() % (shortest < 4 ? 12 : 150));
    for (Bytes& pattern : patterns) {
      const std::size_t length = shortest + random() % (longest - shortest + 1);
      pattern =
          length < text.size() ? text.substr(random() % (text.size() - length + 1), length) : word(length);
      if (random() % 3 == 0) pattern[random() % length] = word(1)[0];
      if (random() % 9 == 0) pattern[random() % length] ^= 0x20;
    }
  }

  Bytes word(std::size_t size) {
    Bytes bytes(size, '\0');
    for (char& byte : bytes)
      byte = alphabet.empty() ? static_cast<char>(random()) : alphabet[random() % alphabet.size()];
    return bytes;
  }

  std::mt19937_64 random;
  Bytes alphabet;
  Bytes text;
  std::vector<Bytes> patterns;
};

TEST_P(Matching, AgreesWithANaiveSearch) {
  for (u64 seed = 0; seed < 300; ++seed) {
    RandomCase sample(seed);
    matcher_options.ignore_case = seed % 3 == 0;
    settings.threads = 1 + seed % 4;
    limits = {};
    if (seed % 7 < 3)
      limits = {.window_bytes = 4000, .piece_bytes = 1000, .hits = 64U << sample.random() % 6};
    limits.vector_bits = 128U << sample.random() % 3;
    ASSERT_EQ(find(sample.patterns, sample.text),
              naive_search(sample.patterns, sample.text, matcher_options.ignore_case))
        << seed;
  }
}

TEST_P(Matching, ManyLongPatternsThatNearlyMatchEverywhere) {
  std::vector<Bytes> runs;
  for (std::size_t size = 2000; size < 3000; ++size) runs.push_back(zeros(size));
  std::vector<u64> expected(runs.size());
  expected[0] = 2;
  expected[1] = 1;
  EXPECT_EQ(count(runs, repeated(zeros(1999) + "B", 500) + zeros(2001)), expected);
}

TEST_P(Matching, LongPatternsInsideEachOtherAgreeWithANaiveSearch) {
  for (u64 seed = 0; seed < 12; ++seed) {
    RandomCase sample(seed);
    sample.alphabet = seed % 2 == 0 ? "aAb" : "";
    const Bytes whole = seed % 3 == 0 ? repeated(sample.word(8), 50) : sample.word(400);
    std::vector<Bytes> patterns;
    Bytes text;
    for (int number = 0; number < 400; ++number) {
      patterns.push_back(whole.substr(seed % 4 == 1 ? sample.random() % 100 : 0, 50 + sample.random() % 250));
      if (number < 10) text += whole.substr(0, sample.random() % 400) + sample.word(1);
    }
    matcher_options.ignore_case = seed % 4 == 0;
    limits = {.window_bytes = 1500, .piece_bytes = 500, .hits = 64U << seed};
    ASSERT_EQ(find(patterns, text), naive_search(patterns, text, matcher_options.ignore_case)) << seed;
  }
}

TEST_P(Matching, MoreMatchesAtOnePlaceThanTheListHolds) {
  limits.hits = 8;
  std::vector<Bytes> nested;
  for (std::size_t size = 1; size <= 100; ++size) nested.emplace_back(size, 'x');
  EXPECT_EQ(find(nested, Bytes(120, 'x')), naive_search(nested, Bytes(120, 'x')));
}

TEST_P(Matching, ALargeSetThatSharesMostOfItsBytes) {
  std::vector<Bytes> patterns;
  for (int number = 100'000; number < 200'000; ++number)
    patterns.push_back("00000" + std::bitset<18>(number).to_string() + ";");
  Bytes text;
  Matches expected;
  for (u32 index = 0; index < patterns.size(); index += 37) {
    expected.push_back({.offset = text.size(), .pattern = index});
    text += patterns[index];
  }
  EXPECT_EQ(find(patterns, text), expected);
}

TEST(Matcher, ASearchCanBeCancelled) {
  const Context context({.device = Device::cpu});
  const std::stop_source source;
  source.request_stop();
  EXPECT_THROW(
      std::ignore =
          Matcher(context, list_of({"a"})).find(context, {.data = "a", .size = 1}, source.get_token()),
      Cancelled);
}

std::vector<std::pair<Bytes, std::string>> parsed(std::string_view text) {
  const PatternList list = PatternList::parse(text, "list");
  std::vector<std::pair<Bytes, std::string>> all;
  all.reserve(list.size());
  for (std::size_t index = 0; index < list.size(); ++index)
    all.emplace_back(list.bytes(index), list.label(index));
  return all;
}

TEST(PatternList, LineEndsMarksBlankLinesAndRepeatsChangeNothing) {
  for (const char* text : {"a b\nc",
                           "\xef\xbb\xbf"
                           "a b\r\n\r\nc\r\n",
                           "a b\rc\r",
                           "\n \t\na b\nc\na b\n\xef\xbb\xbf"
                           "c\n"})
    EXPECT_EQ(parsed(text), (decltype(parsed("")){{"a b", "a b"}, {"c", "c"}})) << text;
}

TEST(PatternList, HexAndNames) {
  EXPECT_EQ(parsed("hex:4D 5a00\nname:PE file hex:5045\nname:x\ttext: hex:1\ntext:hex:zz\nname:bob\n# \\x41 "
                   "\n\xe9\n\xc3\xa9"),
            (decltype(parsed("")){{"MZ\0"s, "hex:4d5a00"},
                                  {"PE", "PE file"},
                                  {" hex:1", "x"},
                                  {"hex:zz", "hex:zz"},
                                  {"name:bob", "name:bob"},
                                  {"# \\x41 ", "# \\x41 "},
                                  {"\xe9", "hex:e9"},
                                  {"\xc3\xa9", "\xc3\xa9"}}));
}

TEST(PatternList, AFaultIsNamedWithItsLine) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"a\r\n\r\nhex:4g", "list: line 3: '4g' is not a pair"},
      {"hex:414", "line 1: '4' is not"},
      {"a\nhex:", "line 2: a pattern is empty"},
      {Bytes(max_pattern_bytes + 1, 'a'), "the limit is 65536"},
      {"name:\x1b text:a", "a name must be"},
      {"\xff\xfe"
       "a\0"s,
       "UTF-16"},
      {" \n\n", "no patterns"}};
  for (const auto& [text, message] : faults)
    EXPECT_THAT([&] { parsed(text); }, ThrowsMessage<FormatError>(HasSubstr(message)));
}

}  // namespace
}  // namespace wiremill::test
