#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>
#include <random>

#include "signature/sweep.hpp"
#include "support/flow_run.hpp"

namespace wiremill::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string hex(std::string_view text) {
  return fmt::format("{:02x}", fmt::join(std::as_bytes(std::span(text)), ""));
}

class Judging : public OnEachDevice {
 protected:
  Judging() { fs::create_directories(folder); }
  ~Judging() override { fs::remove_all(folder); }

  fs::path write(const std::string& name, const Bytes& bytes) {
    std::ofstream(folder / name, std::ios::binary) << bytes;
    return folder / name;
  }

  void add_clamav(const std::string& name, const std::string& lines) {
    sources.clamav.push_back(write(name, lines));
  }
  void add_yara(const std::string& rules) { sources.yara.push_back({.path = "rules", .text = rules}); }

  /// "FILE:RULE", with the files numbered from 0.
  std::vector<std::string> findings(
      const std::vector<Bytes>& files, const std::function<void()>& once_open = [] {}) {
    std::vector<CaptureInput> inputs;
    inputs.reserve(files.size());
    for (const Bytes& file : files) inputs.emplace_back(write(std::to_string(inputs.size()), file));
    const Context context({.device = GetParam(), .threads = settings.threads});
    signature::Sweep sweep(context, Signatures(context, sources), inputs, options, limits);
    once_open();
    std::vector<Row> rows;
    while (const std::optional<Table> table = sweep.next()) append_rows(*table, rows);
    stats = sweep.stats();
    std::vector<std::string> found;
    found.reserve(rows.size());
    for (Row& row : rows) found.push_back(fs::path(row["path"]).filename().string() + ':' + row["rule"]);
    return found;
  }

  fs::path folder = fs::temp_directory_path() / ("wiremill-judging-" + std::to_string(getpid()));
  SignatureSources sources;
  FindingOptions options;
  signature::Limits limits;
  FindingStats stats;
};

RUN_ON_EACH_DEVICE(Judging);

TEST_P(Judging, PatternsFollowClamavsRules) {
  using Case = std::tuple<const char*, const char*, bool>;
  for (const auto& [pattern, text, holds] : std::vector<Case>{{"6162*6263", "abc", false},
                                                              {"6162*6263", "abbc", true},
                                                              {"6162{2-3}6364", "ab......ab..cd", true},
                                                              {"6162{3-2}6364", "ab..cd ab...cd", false},
                                                              {"6162(6364|63)6465", "abcde", true},
                                                              {"6162??", "..ab", false},
                                                              {"6162!(63|64)", "abcabd", false},
                                                              {"(B)616263(L)", "abc", true},
                                                              {"(B)616263(L)", "xabc\n abc\r", false},
                                                              {"78[1-2]616263", "x..abc", true},
                                                              {"78[1-2]616263", "xabc x...abc", false}}) {
    sources = {};
    add_clamav("a.ndb", fmt::format("s:0:*:{}", pattern));
    EXPECT_EQ(findings({text}).size(), holds ? 1 : 0) << pattern << " on " << text;
    EXPECT_EQ(stats.device, GetParam());
  }
}

TEST_P(Judging, NoMatchCrossesFromOneFileToTheNext) {
  add_clamav("a.ndb", "s:0:*:" + hex("amber") + "??" + hex("light"));
  add_yara("rule r { strings: $a = { " + hex("amber") + " ?? " + hex("light") + " } condition: $a }");
  EXPECT_THAT(findings({"..amber", "-light..", "", "amber-light"}), ElementsAre("3:s", "3:r"));
}

TEST_P(Judging, AGuardKeepsNearMissesFromTheHost) {
  add_clamav("a.ndb", "s:0:*:" + hex("amberlight") + "????4?" + hex("x"));
  Bytes text(100, ' ');
  for (int copy = 0; copy < 1000; ++copy) text += "amberlight..Ay amberlight..ax ";
  EXPECT_THAT(findings({text + "amberlight..Ax" + Bytes(100, ' ')}), ElementsAre("0:s"));
  EXPECT_EQ(stats.filter_hits, 1);
}

TEST_P(Judging, OneRuleThatIgnoresCaseLeavesTheOthersExact) {
  add_yara(R"(rule exact { strings: $a = "AmberLight" condition: $a }
              rule loose { strings: $a = "AmberLight" nocase condition: $a })");
  EXPECT_THAT(findings({"amberlight", "AmberLight"}), ElementsAre("0:loose", "1:exact", "1:loose"));
}

TEST_P(Judging, RulesThatNeedNoHitRunOnEveryFile) {
  add_clamav("a.ldb", "absent;Target:0;0=0;" + hex("amberlight"));
  add_yara(
      R"(rule empty { condition: filesize == 0 } rule lacks { strings: $a = "amberlight" condition: not $a })");
  EXPECT_THAT(findings({"", "amberlight", "other"}),
              ElementsAre("0:absent", "0:empty", "0:lacks", "2:absent", "2:lacks"));
}

TEST_P(Judging, LibyaraReadsOnlyAroundTheHits) {
  limits.most_file_bytes_in_memory = 0;
  add_yara(
      R"(rule r { strings: $a = "amberlight" $z = "MZ" condition: $z at 0 and #a == 2 and uint8(@a[2] + 10) == 33 })");
  const Bytes gap(1 << 20, '.');
  EXPECT_THAT(findings({"MZ" + gap + "amberlight" + gap + "amberlight!" + gap}), ElementsAre("0:r"));
  EXPECT_LT(stats.bytes_verified, 200);
}

TEST_P(Judging, CheapConditionsSpareAWeakRuleTheFile) {
  add_yara("rule r { strings: $a = { 61 ?? 63 } condition: uint16(0) == 0x5a4d and filesize < 9 and $a }");
  EXPECT_THAT(findings({"MZabc", "NZabc", "MZabc....."}), ElementsAre("0:r"));
  EXPECT_EQ(stats.bytes_verified, 5);
}

TEST_P(Judging, AFloodOfHitsIsCountedExactly) {
  constexpr std::size_t size = 3'000'000;
  add_clamav("a.ldb", fmt::format("all;Target:0;0={};{}\nlate;Target:0;0;{}{{200-300}}{}", size - 7,
                                  hex("abababab") + "::i", hex("abababab"), hex("zq")));
  add_clamav("b.ldb", fmt::format("half;Target:0;0={};{}", size / 2 - 3, hex("abababab")));
  add_yara(R"(rule r { strings: $a = "abababab" condition: @a[600001] == 1200000 }
              rule q { strings: $a = "abababab" condition: #a > 1000000 })");
  Bytes text;
  while (text.size() < size) text += "ab";
  EXPECT_THAT(findings({text + "zq"}), ElementsAre("0:half", "0:late", "0:r"));
  ASSERT_EQ(stats.input.damage.size(), 1);
  EXPECT_THAT(stats.input.damage[0].reason, HasSubstr("only a million matches of a string of q"));
}

TEST_P(Judging, AFileBeyondTheMemoryIsNamedAndOtherRulesStillRun) {
  limits.most_file_bytes_in_memory = 0;
  options.file_memory = 10'000;
  add_yara(R"(import "hash" rule whole { condition: hash.md5(0, filesize) != "" }
              rule small { condition: uint8(filesize - 1) == 116 }
              rule near { strings: $a = "amberlight" condition: $a })");
  EXPECT_THAT(findings({Bytes(20'000, '.') + "amberlight", Bytes(9000, '.')}),
              ElementsAre("0:small", "0:near", "1:whole"));
  ASSERT_EQ(stats.input.damage.size(), 1);
  EXPECT_THAT(stats.input.damage[0].message(),
              HasSubstr("0: not scanned whole: a rule must see all 20010 bytes"));
}

TEST_P(Judging, AFileThatVanishesIsNamed) {
  add_clamav("a.ndb", "s:0:*:" + hex("amberlight"));
  EXPECT_THAT(findings({"amberlight", "amberlight"}, [&] { fs::remove(folder / "0"); }), ElementsAre("1:s"));
  ASSERT_EQ(stats.input.damage.size(), 1);
  EXPECT_THAT(stats.input.damage[0].reason, HasSubstr("cannot open"));
}

TEST_P(Judging, AnySizesGiveTheSameFindings) {
  const std::array<std::string, 5> words{"amberlight", "basil", "CEDARWOOD", "dune7", "ox"};
  std::mt19937_64 random(GetParam() == Device::gpu ? 1 : 2);
  const auto word = [&] { return words[random() % words.size()]; };
  const auto one_of = [&](std::vector<const char*> texts) { return texts[random() % texts.size()]; };
  std::string lines;
  std::string rules;
  for (int number = 0; number < 60; ++number) {
    lines += fmt::format("c{};Target:0;{};{}{}{};{}{}\n", number, one_of({"0&1", "0>2|1=3", "0&1=0"}),
                         hex(word()), one_of({"*", "{-40}", "{130-400}", "??"}), hex(word()), hex(word()),
                         one_of({"", "::i", "::f"}));
    rules += fmt::format("rule y{} {{ strings: $a = \"{}\" {} $b = /{}.{{0,9}}{}/ condition: {} }}\n", number,
                         word(), one_of({"", "nocase", "fullword"}), word(), word(),
                         one_of({"all of them", "#a > 3 and not $b", "@b < @a[2]"}));
  }
  add_clamav("a.ldb", lines);
  add_yara(rules);
  std::vector<Bytes> files(40);
  for (Bytes& file : files) {
    for (u64 count = random() % 30; count > 0; --count)
      file += word() + Bytes(random() % 4 == 0 ? random() % 700 : random() % 3, ' ');
  }
  const std::vector<std::string> expected = findings(files);
  EXPECT_GT(expected.size(), 500);
  for (const u32 size : {1U, 3U, 40U}) {
    settings.threads = 1 + size % 7;
    limits = {.search = {.window_bytes = 997 * size, .piece_bytes = 200 * size, .hits = 64 * size},
              .most_file_bytes_in_memory = std::size_t{100} * size,
              .batch_memory = std::size_t{2000} * size,
              .listed_hits = size};
    EXPECT_EQ(findings(files), expected) << size;
    EXPECT_THAT(stats.input.damage, IsEmpty());
  }
}

}  // namespace
}  // namespace wiremill::test
