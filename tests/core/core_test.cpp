#include <arpa/inet.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <random>
#include <stdexcept>
#include <thread>

#include "core/parallel_sort.hpp"
#include "core/portable.hpp"
#include "core/table_layout.hpp"
#include "core/text.hpp"
#include "wiremill/arrow.hpp"
#include "wiremill/error.hpp"
#include "wiremill/output_file.hpp"

namespace wiremill {
namespace {

namespace fs = std::filesystem;

TEST(ThreadPool, ABackgroundLoopLetsLaterOnesPass) {
  ThreadPool pool(3);
  std::atomic<int> started = 0;
  std::atomic<std::size_t> sum = 0;
  const auto wait_for_the_sum = [&](std::size_t, unsigned worker) {
    for (++started; sum != 4950;) pool.give_way(worker);
  };
  const std::jthread background(
      [&] { pool.for_each(3, wait_for_the_sum, ThreadPool::Priority::background); });
  while (started != 3) std::this_thread::yield();
  pool.for_each(100, [&](std::size_t index, unsigned) { sum += index; });
  EXPECT_EQ(sum, 4950);
}

TEST(ThreadPool, RunsEachIndexOnceForConcurrentCallers) {
  ThreadPool pool(3);
  std::vector<std::atomic<int>> calls(1000);
  const auto submit = [&] {
    for (int repeat = 0; repeat < 20; ++repeat)
      pool.for_each(calls.size(), [&](std::size_t index, unsigned) { ++calls[index]; });
  };
  std::jthread other(submit);
  submit();
  other.join();
  EXPECT_EQ(std::count(calls.begin(), calls.end(), 40), 1000);
}

TEST(ThreadPool, RethrowsAndStaysUsable) {
  ThreadPool pool(2);
  const auto fail_once = [](std::size_t index, unsigned) {
    if (index == 7) throw std::out_of_range("seven");
  };
  EXPECT_THROW(pool.for_each(100, fail_once), std::out_of_range);
  std::atomic<std::size_t> sum = 0;
  pool.for_each(5, [&](std::size_t index, unsigned) { sum += index; });
  EXPECT_EQ(sum, 10);
}

TEST(ParallelSort, EqualsASerialSort) {
  ThreadPool pool(3);
  for (const std::size_t size : {0, 10, 8193, 70'000}) {
    std::mt19937 random(size);
    std::vector<std::vector<unsigned>> lists(9);
    std::vector<unsigned> expected(size);
    for (unsigned& item : expected) lists[random() % 8].push_back(item = random() % 5000);
    std::ranges::sort(expected);
    std::vector<unsigned> sorted;
    parallel_sort(pool, std::vector<std::span<unsigned>>(lists.begin(), lists.end()), sorted);
    EXPECT_EQ(sorted, expected);
  }
}

template <class T>
Table one_value(Type type, const T& value) {
  return {std::make_shared<Schema>(Schema{{.name = "x", .type = type}}), 1, {{.values = &value}}, nullptr};
}

TEST(Text, SpellsValues) {
  EXPECT_EQ(one_value(Type::timestamp, std::int64_t{0}).text(0, 0), "1970-01-01T00:00:00.000000000Z");
  EXPECT_EQ(one_value(Type::timestamp, INT64_MAX).text(0, 0), "2262-04-11T23:47:16.854775807Z");
  EXPECT_EQ(one_value(Type::timestamp, std::int64_t{1'709'210'096'000'000'007}).text(0, 0),
            "2024-02-29T12:34:56.000000007Z");
  EXPECT_EQ(one_value(Type::float64, 3.0).text(0, 0), "3.0");
  EXPECT_EQ(one_value(Type::float64, 1e-9).text(0, 0), "1e-09");
  EXPECT_EQ(one_value(Type::address, AddressBytes{0x20, 1, 0xd, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1})
                .text(0, 0),
            "2001:db8::1");
  EXPECT_EQ(one_value(Type::address, AddressBytes{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 255, 255, 192, 0, 2, 10})
                .text(0, 0),
            "192.0.2.10");
}

TEST(Text, SpellsAddressesAsTheCLibraryDoes) {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    AddressBytes address{};
    for (u8& byte : address) byte = random() % 4 == 0 ? random() >> random() % 32 : 0;
    std::array<char, INET6_ADDRSTRLEN> expected{};
    const std::string_view text = inet_ntop(AF_INET6, address.data(), expected.data(), expected.size());
    // It has dots in a form that RFC 4291 withdrew.
    if (text.find('.') == std::string_view::npos) {
      ASSERT_EQ(one_value(Type::address, address).text(0, 0), text);
    }
    std::fill_n(std::fill_n(address.begin(), 10, 0), 2, 0xff);
    ASSERT_EQ(one_value(Type::address, address).text(0, 0),
              inet_ntop(AF_INET, &address[12], expected.data(), expected.size()));
  }
}

TEST(Text, DisarmsControlCharacters) {
  EXPECT_EQ(printable("a\x1b[2J\n\xc2\x9b caf\xc3\xa9"), "a\\x1b[2J\\x0a\\x9b caf\xc3\xa9");
}

TEST(Table, RefusesAWrongNameOrWidth) {
  const std::int32_t value = 5;
  const Table table = one_value(Type::int32, value);
  EXPECT_EQ(table.values<std::int32_t>("x")[0], 5);
  EXPECT_THROW(std::ignore = table.values<std::int32_t>("y"), UsageError);
  EXPECT_THROW(std::ignore = table.values<std::int64_t>("x"), UsageError);
}

TEST(ArrowExport, AChildThatIsMovedOutKeepsTheMemoryAlive) {
  const TableLayout layout(
      std::make_shared<Schema>(Schema{{.name = "x", .type = Type::int64, .nullable = true}}), 3);
  Block block = map_zeroed(layout.bytes());
  const std::weak_ptr<std::byte> watcher = block;
  ArrowArray parent{};
  export_table(Context(), layout.adopt(block, 0, 3, Device::cpu), &parent);
  block.reset();
  ArrowArray child = std::exchange(*parent.children[0], {});
  parent.release(&parent);
  EXPECT_EQ(child.null_count, 3);
  EXPECT_FALSE(watcher.expired());
  child.release(&child);
  EXPECT_TRUE(watcher.expired());
}

TEST(ArrowImport, ASliceComesBackAsItWent) {
  const std::array<i32, 5> offsets{0, 1, 3, 3, 6};
  const std::array<i16, 8> items{1, 2, 3, 4, 5, 6, 7, 8};
  const std::array<float, 4> reals{0.5, 1.5, 0, 3};
  const u8 validity = 0b1011;
  const Schema schema{{.name = "text", .type = Type::text, .nullable = true},
                      {.name = "pair", .type = Type::int16, .list_size = 2},
                      {.name = "real", .type = Type::float32, .nullable = true}};
  Table table(std::make_shared<Schema>(schema), 4,
              {{.values = "abbccc", .validity = &validity, .offsets = offsets.data()},
               {.values = items.data()},
               {.values = reals.data(), .validity = &validity}},
              nullptr);
  for (int trip = 0; trip < 2; ++trip) {
    ArrowSchema described{};
    ArrowArray array{};
    export_schema(schema, &described);
    export_table(Context(), table, &array);
    array.offset = 1;
    --array.length;
    table = import_table(described, &array);
    described.release(&described);
  }
  EXPECT_EQ(table.schema(), schema);
  std::string cells;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    for (std::size_t column = 0; column < schema.size(); ++column) cells += table.text(column, row) + '|';
  }
  EXPECT_EQ(cells, "|[5, 6]||ccc|[7, 8]|3.0|");
}

class OutputFileTest : public testing::Test {
 protected:
  void SetUp() override { fs::create_directory(folder); }
  void TearDown() override { fs::remove_all(folder); }

  [[nodiscard]] std::string contents() const {
    std::string line;
    std::getline(std::ifstream(path), line);
    return line;
  }

  fs::path folder = fs::temp_directory_path() / ("wiremill-test-" + std::to_string(std::random_device()()));
  fs::path path = folder / "out";
};

TEST_F(OutputFileTest, AnAbandonedWriteLeavesTheOldFile) {
  std::ofstream(path) << "old";
  OutputFile(path).write("new");
  EXPECT_EQ(contents(), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(OutputFileTest, ReplacesTheFileBehindALinkAndKeepsItPrivate) {
  constexpr fs::perms owner_only = fs::perms::owner_read | fs::perms::owner_write;
  std::ofstream(path) << "old";
  fs::permissions(path, owner_only);
  fs::create_symlink(path, folder / "link");
  OutputFile file(folder / "link");
  file.write("new");
  file.commit();
  EXPECT_EQ(contents(), "new");
  EXPECT_EQ(fs::status(path).permissions(), owner_only);
}

}  // namespace
}  // namespace wiremill
