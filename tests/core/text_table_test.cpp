#include "wiremill/text_table.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>
#include <thread>

#include "support/files.hpp"

namespace wiremill::test {
namespace {

using testing::HasSubstr;

Lines read_text(std::string_view text, const KnownName& is_known = {},
                const std::string& name = "table.csv") {
  const TemporaryFolder folder;
  return lines_of(*open_text_table(Context({.threads = 2}), folder.write(name, text), is_known));
}

TEST(TextTable, ReadsWhatSpreadsheetsSave) {
  const Lines expected{"a|b", "1|x y", "2|"};
  for (const char* text :
       {"a,b\n1,x y\n2,\n", "a;b\r\n1;x y\r\n2", "a\tb\r1\tx y\r2\r", "a|b\n1|x y\n2|||\n",
        "\xef\xbb\xbf\"a\", b\n\n 1 , \"x\" y\n,,\n2\xc2\xa0,\"\"\n", "Title\n\na,b\n1,x y\n2,\n"}) {
    EXPECT_EQ(read_text(text), expected) << text;
  }
  EXPECT_EQ(read_text("a,b\n\"1,\"\"\n2\",5\" disk\n"), (Lines{"a|b", "1,\"\n2|5\" disk"}));
}

TEST(TextTable, FindsTheHeader) {
  EXPECT_EQ(read_text("Run 7\n\nms\n1\n2\n"), (Lines{"ms", "1", "2"}));
  EXPECT_EQ(read_text("Probe, week 29\n\nms\n1\n2\n"), (Lines{"ms", "1", "2"}));
  EXPECT_EQ(read_text("Run 7\nms\n1\n", [](std::string_view name) { return name == "ms"; }),
            (Lines{"ms", "1"}));
  EXPECT_EQ(read_text("ms\nlost\nlost\n1\n2\n"), (Lines{"ms", "lost", "lost", "1", "2"}));
  EXPECT_EQ(read_text("Probe, site A, May\nhost,ms\nx,1\ny,2\n"), (Lines{"host|ms", "x|1", "y|2"}));
  EXPECT_EQ(read_text("host,ms,note\nx,1,\ny,2,\n"), (Lines{"host|ms|note", "x|1|", "y|2|"}));
  EXPECT_EQ(read_text("host,ms\nx,lost\ny,2\nz,3\n"), (Lines{"host|ms", "x|lost", "y|2", "z|3"}));
  EXPECT_EQ(read_text("ms\nNA\n1,5\n2,5\n3,5\n"), (Lines{"ms", "NA", "1,5", "2,5", "3,5"}));
  EXPECT_EQ(read_text("a;b\n1,5;2,5\n3,5;4,5\n"), (Lines{"a|b", "1,5|2,5", "3,5|4,5"}));
  EXPECT_EQ(read_text("name\nann\nbob\n"), (Lines{"name", "ann", "bob"}));
  EXPECT_EQ(read_text("80,443\n1,2\n", [](std::string_view name) { return name == "443"; }),
            (Lines{"80|443", "1|2"}));
}

TEST(TextTable, PlainNumbersHaveNoHeader) {
  EXPECT_EQ(read_text("\n1\n-2.5\n3e4"), (Lines{"value", "1", "-2.5", "3e4"}));
  EXPECT_EQ(read_text("1,5\n2\n"), (Lines{"value", "1,5", "2"}));
  for (const char* text : {"1,2\n3,4\n", "1;2\n3;4\n", "  1 \t2\n3   4 \n"})
    EXPECT_EQ(read_text(text), (Lines{"column1|column2", "1|2", "3|4"})) << text;
}

TEST(TextTable, AFirstRowLikeTheOthersIsData) {
  for (const char* text : {"10.0.0.1,100\n10.0.0.2,2\n", "2024-01-01T00:00:00Z,1\n2024-01-01T00:00:01Z,2\n",
                           "1,NA,3\n2,5,4\n", "::1,tcp,1\n::2,udp,2\n"})
    EXPECT_THAT(read_text(text).at(0), testing::StartsWith("column1|column2")) << text;
  EXPECT_EQ(read_text("7,900\n2,10\n", [](std::string_view name) { return name == "2"; }).at(0),
            "column1|column2");
  EXPECT_EQ(read_text("1,\n2,3\n"), (Lines{"column1|column2", "1|", "2|3"}));
  EXPECT_EQ(read_text("Title\n::1,1\n::2,2\n"), (Lines{"column1|column2", "::1|1", "::2|2"}));
  EXPECT_EQ(read_text("host,2023\na,1\nb,2\n").at(0), "host|2023");
  EXPECT_EQ(read_text(",0,1\n0,5,6\n1,7,8\n").at(1), "0|5|6");
}

TEST(TextTable, SpacesSeparateNumbersUnderAsManyWords) {
  EXPECT_EQ(read_text("port size\n80 512\n443 128\n"), (Lines{"port|size", "80|512", "443|128"}));
  EXPECT_EQ(read_text("My title\n\nport size\n80 512\n443 128\n").at(0), "port|size");
  EXPECT_EQ(read_text("frame size\n80\n1 500\n60\n"), (Lines{"frame size", "80", "1 500", "60"}));
  EXPECT_EQ(read_text("host ms\nx 1\n", [](std::string_view name) { return name == "ms"; }),
            (Lines{"host|ms", "x|1"}));
  Pipe pipe;
  pipe.write("port size\n");
  const std::jthread writer([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    pipe.write("80 512\n");
    pipe.close();
  });
  EXPECT_EQ(lines_of(*open_text_table(Context(), pipe.path())), (Lines{"port|size", "80|512"}));
}

TEST(TextTable, NamesTheRowThatIsWrong) {
  const auto refusal = [](const std::string& text) { return message_of([&] { read_text(text); }); };
  std::string many = "a,b\n";
  for (int row = 0; row < 30'000; ++row) many += "1," + std::string(100, 'x') + "\n";
  EXPECT_THAT(refusal(many + "\n1,2,3\n"), HasSubstr("row 30003: it has 3 cells, and the header 2"));
  EXPECT_THAT(refusal(many + "1,\xe9\n"), HasSubstr("row 30002: this is not UTF-8"));
  EXPECT_THAT(refusal(many + "1,\"2\n3,4\n"), HasSubstr("row 30002: a quote is not closed"));
  EXPECT_THAT(refusal(many + std::string(3 << 20, 'x') + "\n"),
              HasSubstr("row 30002: a quote is not closed, or the row is longer"));
  EXPECT_THAT(refusal(" \n"), HasSubstr("no header"));
}

TEST(TextTable, ReadsJsonLines) {
  const auto read = [](const char* text) { return read_text(text, {}, "table.jsonl"); };
  EXPECT_EQ(read("{\"a\":1,\"b\":\" x\\n \"}\n\n{\"c\":true,\"a\":1.5e3,\"b\":null}"),
            (Lines{"a|b|c", "1|x|", "1500.0||true"}));
  EXPECT_THAT(message_of([&] { read("{\"a\":1}\n[1]\n"); }), HasSubstr("row 2: it is no JSON object"));
  EXPECT_THAT(message_of([&] { read("{\"a\":{\"b\":1}}\n"); }),
              HasSubstr("row 1: 'a' holds a list or an object"));
}

/// Its cells hold what looks like whole rows, so that many pieces start at a wrong guess.
struct QuotedTable {
  QuotedTable() {
    std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed)
    for (int row = 0; text.size() < std::size_t{13} << 20; ++row) {
      std::string cell = "é";
      std::string written = cell;
      for (auto parts = random() % 200; parts > 0; --parts) {
        const bool quoted = random() % 4 == 0;
        cell += quoted ? "\r\n7,\"x\",8" : "\n9,y,a longer cell";
        written += quoted ? "\r\n7,\"\"x\"\",8" : "\n9,y,a longer cell";
      }
      text += fmt::format("{},\"{}\",end{}", row, written, row % 2 == 0 ? "\n" : "\r\n");
      lines.push_back(fmt::format("{}|{}", row, cell));
    }
  }

  void expect_from(TableSource& table) const {
    table.narrow(std::array<std::size_t, 2>{0, 1});
    std::size_t count = 0;
    while (const std::optional<Table> batch = table.next()) {
      ASSERT_EQ(table.row_number(0), count + 2);
      for (const std::string& line : lines_of(batch)) ASSERT_EQ(line, lines.at(count++));
    }
    EXPECT_EQ(count, lines.size());
  }

  std::string text = "id,note,last\n";
  Lines lines;
};

TEST(TextTable, QuotedLineEndsMayCrossPieces) {
  const QuotedTable table;
  const TemporaryFolder folder;
  const auto path = folder.write("table.csv", table.text);
  for (const unsigned threads : {1, 3})
    table.expect_from(*open_text_table(Context({.threads = threads}), path));
  Pipe pipe;
  const std::jthread writer([&] {
    pipe.write(table.text);
    pipe.close();
  });
  table.expect_from(*open_text_table(Context({.threads = 2}), pipe.path()));
}

TEST(TextTable, ShortRowsUnderAWideHeaderComeInSmallBatches) {
  std::string text;
  for (int column = 0; column < 1000; ++column) text += fmt::format("c{},", column);
  for (int row = 0; row < 5000; ++row) text += "\n1";
  const TemporaryFolder folder;
  const auto table = open_text_table(Context(), folder.write("wide.csv", text));
  std::vector<std::size_t> sizes;
  while (const std::optional<Table> batch = table->next()) sizes.push_back(batch->rows());
  ASSERT_EQ(sizes.size(), 2);
  EXPECT_EQ(sizes[0] + sizes[1], 5000);
}

TEST(TextTable, APipeDeliversBeforeItCloses) {
  Pipe pipe;
  pipe.write("a,b\n1,2\n3,\"x\n");
  const auto table = open_text_table(Context(), pipe.path());
  EXPECT_EQ(lines_of(table->next()), Lines{"1|2"});
  pipe.write("y\"\n5,");
  EXPECT_EQ(lines_of(table->next()), Lines{"3|x\ny"});
  pipe.write("6");
  pipe.close();
  EXPECT_EQ(lines_of(*table), (Lines{"a|b", "5|6"}));
}

}  // namespace
}  // namespace wiremill::test
