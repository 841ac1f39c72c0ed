#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <random>
#include <thread>

#include "support/scan_run.hpp"
#include "wiremill/error.hpp"

namespace wiremill::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class ScanInputs : public Scanning {
 protected:
  ScanInputs() { fs::create_directories(folder); }
  ~ScanInputs() override { fs::remove_all(folder); }

  fs::path write(const std::string& name, const Bytes& bytes) {
    fs::create_directories((folder / name).parent_path());
    std::ofstream(folder / name, std::ios::binary) << bytes;
    return folder / name;
  }

  fs::path folder = fs::temp_directory_path() / ("wiremill-scan-" + std::to_string(getpid()));
};

RUN_ON_EACH_DEVICE(ScanInputs);

Bytes random_text(std::mt19937_64& random, std::size_t size) {
  Bytes text(size, 'a');
  for (char& byte : text) byte = static_cast<char>('a' + random() % 2);
  return text;
}

void add_expected(const std::vector<Bytes>& patterns, const std::string& path, const Bytes& text,
                  std::vector<Row>& rows) {
  for (const Match& match : naive_search(patterns, text))
    rows.push_back(
        {{"path", path}, {"offset", std::to_string(match.offset)}, {"pattern", patterns[match.pattern]}});
}

TEST_P(ScanInputs, NoMatchCrossesFromOneFileToTheNext) {
  std::mt19937_64 random(GetParam() == Device::gpu ? 1 : 2);
  const std::vector<Bytes> patterns{"abbab", "bbb", "aabaabbab"};
  std::vector<Row> expected;
  u64 bytes = 0;
  for (int number = 100; number < 400; ++number) {
    const Bytes text = random_text(random, random() % (number % 50 == 0 ? 3000 : 12));
    add_expected(patterns, write("." + std::to_string(number / 10) + "/" + std::to_string(number), text),
                 text, expected);
    bytes += text.size();
  }
  for (const u32 window : {500U, 1U << 20}) {
    limits = {.window_bytes = window, .piece_bytes = 100};
    const ScanRun run = scan(patterns, {folder});
    EXPECT_EQ(run.rows, expected);
    EXPECT_EQ(run.stats.bytes_scanned, bytes);
    EXPECT_EQ(run.stats.matches, expected.size());
  }
}

TEST_P(ScanInputs, APipeGivesWhatAFileGives) {
  std::mt19937_64 random(GetParam() == Device::gpu ? 3 : 4);
  const std::vector<Bytes> patterns{"abbabaabba", "bab"};
  const fs::path pipe = folder / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  limits.pipe_round_bytes = 100;
  for (const std::size_t size : {5, 108, 109, 110, 209, 3000}) {
    const Bytes text = random_text(random, size);
    const std::jthread writer([&] { std::ofstream(pipe) << text; });
    std::vector<Row> expected;
    add_expected(patterns, pipe, text, expected);
    const ScanRun run = scan(patterns, {pipe});
    EXPECT_EQ(run.rows, expected);
    EXPECT_EQ(run.stats.bytes_scanned, size);
  }
}

TEST_P(ScanInputs, CountsAreByFileAndPattern) {
  options.count = true;
  const fs::path first = write("b", "xyxyx");
  const fs::path second = write("a", "y");
  EXPECT_EQ(scan({"y", "xyx", "z"}, {first, write("none", "x"), second}).rows,
            (std::vector<Row>{{{"path", first}, {"pattern", "y"}, {"count", "2"}},
                              {{"path", first}, {"pattern", "xyx"}, {"count", "2"}},
                              {{"path", second}, {"pattern", "y"}, {"count", "1"}}}));
}

TEST_P(ScanInputs, AMarkerBeyondFiveBillionBytesIsFound) {
  const fs::path path = write("sparse", "");
  fs::resize_file(path, 5'000'000'000);
  std::ofstream(path, std::ios::app) << "marker";
  EXPECT_TRUE(rows_match(scan({"marker"}, {path}).rows, {{{"offset", "5000000000"}}}));
}

TEST_P(ScanInputs, WhatCannotBeReadIsNamedAndTheRestIsScanned) {
  write("good", "ab");
  fs::create_symlink("nowhere", folder / "dangling");
  fs::create_symlink("good", folder / "link");
  fs::create_directory_symlink(".", folder / "loop");
  const ScanRun run = scan({"b"}, {folder, folder / "absent"});
  EXPECT_TRUE(rows_match(run.rows, {{{"path", folder / "good"}}, {{"path", folder / "link"}}}));
  ASSERT_EQ(run.stats.input.damage.size(), 2);
  EXPECT_THAT(run.stats.input.damage[0].message(), HasSubstr("dangling: cannot open"));
  EXPECT_THAT(run.stats.input.damage[1].message(), HasSubstr("absent: cannot open"));
  EXPECT_THAT(run.stats.input.notes, testing::ElementsAre(HasSubstr("loop")));
  EXPECT_THROW(std::ignore = scan({"b"}, {folder / "absent"}), IoError);
}

TEST_P(ScanInputs, AFileThatShrinksOrVanishesGivesNoFalseMatch) {
  const fs::path shrinking = write("a", "x" + zeros(2) + "xxxx");
  const fs::path vanishing = write("b", "xxxx");
  const Context where = context();
  scanning::Engine engine(where, Matcher(where, list_of({zeros(2)})), {folder}, options);
  fs::resize_file(shrinking, 3);
  fs::remove(vanishing);
  const ScanRun run = read_all(engine);
  EXPECT_TRUE(rows_match(run.rows, {{{"offset", "1"}, {"pattern", "hex:0000"}}}));
  EXPECT_EQ(run.stats.input.damage.size(), 2);
  EXPECT_EQ(run.stats.bytes_scanned, 3);
}

TEST_P(ScanInputs, AFileThatClaimsToBeEmptyIsRead) {
  EXPECT_TRUE(
      rows_match(scan({"\nPid:"}, {fs::path("/proc/self/status")}).rows, {{{"path", "/proc/self/status"}}}));
}

TEST_P(ScanInputs, ANameThatIsNotUtf8IsEscaped) {
  write("caf\xe9", "a");
  EXPECT_TRUE(rows_match(scan({"a"}, {folder}).rows, {{{"path", folder / "caf\\xe9"}}}));
}

}  // namespace
}  // namespace wiremill::test
