#include "capture/reader.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <mutex>
#include <random>

#include "support/flow_run.hpp"

namespace wiremill::test {
namespace {

using packet::Link;
using Record = std::pair<Nanoseconds, Bytes>;
using Records = std::vector<Record>;
using testing::HasSubstr;

struct Stream {
  Records records;
  CaptureReport report;
};

Stream read_all(const std::vector<Bytes>& captures, std::size_t batch_bytes = 256, unsigned threads = 3) {
  std::vector<CaptureInput> inputs;
  std::ranges::transform(captures, std::back_inserter(inputs), in_memory);
  ThreadPool pool(threads);
  capture::Reader reader(pool, inputs, batch_bytes, {});
  Stream stream;
  std::mutex mutex;
  const auto keep = [&](const capture::Part& part, unsigned) {
    const std::scoped_lock lock(mutex);
    stream.records.resize(larger<u64>(stream.records.size(), part.first_record + part.frames.size()));
    for (u64 at = part.first_record; const packet::Frame& frame : part.frames) {
      stream.records[at++] = {
          frame.time, Bytes(reinterpret_cast<const char*>(part.bytes + frame.offset), frame.captured_bytes)};
    }
  };
  while (reader.read(50, keep)) {
  }
  stream.report = reader.report();
  return stream;
}

Bytes write_all(const Records& records, const CaptureStyle& style = {}) {
  CaptureWriter writer(style);
  for (const auto& [time, bytes] : records) writer.add(time, bytes);
  return writer.bytes();
}

Records numbered(std::size_t count, Nanoseconds start = t0, Nanoseconds step = ms) {
  Records records;
  for (Nanoseconds time = start; records.size() < count; time += step) {
    records.emplace_back(time, std::to_string(time) + zeros(records.size() * 37 % 300));
  }
  return records;
}

TEST(Reader, ReadsEveryStyleAtAnyBatchSize) {
  const Records records = numbered(300);
  for (int bits = 0; bits < 8; ++bits) {
    const Bytes file = write_all(
        records, {.pcapng = (bits & 1) != 0, .nanoseconds = (bits & 2) != 0, .big_endian = (bits & 4) != 0});
    for (const std::size_t batch : {64, 333, 4096, 1 << 20}) {
      const Stream stream = read_all({file}, batch);
      EXPECT_TRUE(stream.records == records) << "style " << bits << ", batch " << batch;
      EXPECT_TRUE(stream.report.damage.empty());
    }
  }
}

TEST(Reader, IsNotMisledByACaptureInsideAPayload) {
  for (const bool pcapng : {false, true}) {
    Records records = numbered(60);
    for (auto& [time, bytes] : records) bytes = write_all(numbered(20, time), {.pcapng = pcapng});
    for (const std::size_t batch : {500, 1024, 9000}) {
      EXPECT_TRUE(read_all({write_all(records, {.pcapng = pcapng})}, batch).records == records);
    }
  }
}

TEST(Reader, FollowsJoinedFilesThatChangeByteOrderAndResolution) {
  const Records part = numbered(40);
  for (const bool pcapng : {false, true}) {
    Bytes file;
    Records expected;
    for (int section = 0; section < 6; ++section) {
      file += write_all(part,
                        {.pcapng = pcapng, .nanoseconds = section % 3 == 0, .big_endian = section % 2 == 0});
      expected.insert(expected.end(), part.begin(), part.end());
    }
    for (const std::size_t batch : {64, 1000, 20'000}) {
      EXPECT_TRUE(read_all({file}, batch).records == expected);
    }
  }
}

TEST(Reader, AppliesEachInterfacesResolutionAndOffset) {
  CaptureWriter file({.pcapng = true, .big_endian = true});
  file.add_interface(
      Link::raw, file.option(2, "eth") + file.option(9, hex("8a")) + file.option(14, file.integer(100, 8)));
  file.add_interface(Link::raw, file.option(9, hex("0c")));
  file.add_interface(Link::raw, file.option(14, file.integer(-10, 8)));
  file.add_ticks(1536, "binary", 1)
      .add_ticks(5000, "pico", 2)
      .add_ticks(1, "negative", 3)
      .add_ticks(~u64{0}, "too late", 0);
  file.add_block(3, file.integer(6, 4) + "simple").add_block(0xbad, "a custom block");
  EXPECT_EQ(read_all({file.bytes()}).records, (Records{{101'500 * ms, "binary"},
                                                       {5, "pico"},
                                                       {no_time, "negative"},
                                                       {no_time, "too late"},
                                                       {0, "simple"}}));
}

TEST(Reader, ACutAnywhereYieldsTheWholeRecordsAndTheOffset) {
  const Records records = numbered(6);
  for (const bool pcapng : {false, true}) {
    const Bytes file = write_all(records, {.pcapng = pcapng});
    for (std::ptrdiff_t whole = 0; whole < std::ssize(records); ++whole) {
      const Records before(records.begin(), records.begin() + whole);
      const std::size_t offset = write_all(before, {.pcapng = pcapng}).size();
      for (const std::size_t extra : {1, 11, 12, 15, 16, 30}) {
        const Stream stream = read_all({file.substr(0, offset + extra)}, 64);
        EXPECT_EQ(stream.records, before);
        ASSERT_EQ(stream.report.damage.size(), 1);
        EXPECT_EQ(stream.report.damage[0].offset, offset);
      }
    }
  }
}

TEST(Reader, StopsAtDamageAndSaysWhatItIs) {
  const Records before = numbered(100);
  const Bytes pcap = write_all(before);
  const Bytes pcapng = write_all(before, {.pcapng = true});
  const Bytes stray = CaptureWriter({.pcapng = true}).add(t0, "x", 9).bytes().substr(48);
  const std::vector<std::tuple<Bytes, Bytes, std::string>> cases{
      {pcap, hex("01000000 01000000 ffffff7f 01000000") + pcap, "claims 2147483647"},
      {pcap, zeros(5000), "zeros"},
      {pcapng, hex("06000000 07000000") + pcapng, "claims 7"},
      {pcapng, hex("06000000 20000000") + pcapng, "lengths differ"},
      {pcapng, stray + pcapng, "interface 9"},
  };
  for (const auto& [good, bad, reason] : cases) {
    const Stream stream = read_all({good + bad});
    EXPECT_TRUE(stream.records == before);
    ASSERT_EQ(stream.report.damage.size(), 1) << reason;
    EXPECT_EQ(stream.report.damage[0].offset, good.size());
    EXPECT_THAT(stream.report.damage[0].reason, HasSubstr(reason));
  }
}

TEST(Reader, AlteredFilesReadTheSameOnOneThreadAndOnMany) {
  for (u64 seed = 0; seed < 200; ++seed) {
    std::mt19937_64 random(seed);
    Bytes file = write_all(numbered(40), {.pcapng = seed % 2 == 0});
    for (int changes = 0; changes < 8; ++changes)
      file[48 + random() % (file.size() - 48)] = static_cast<char>(random());
    const Stream serial = read_all({file}, 1 << 20, 1);
    const Stream parallel = read_all({file}, 64 + random() % 900);
    EXPECT_TRUE(parallel.records == serial.records) << seed;
    ASSERT_EQ(parallel.report.damage.size(), serial.report.damage.size()) << seed;
    for (const Damage& damage : serial.report.damage)
      EXPECT_EQ(parallel.report.damage[0].message(), damage.message());
  }
}

TEST(Reader, RefusesWhatIsNoCapture) {
  const auto refusal = [](const Bytes& file, const char* reason) {
    EXPECT_THAT([&] { read_all({file}); }, testing::ThrowsMessage<FormatError>(HasSubstr(reason)));
  };
  refusal("", "empty");
  refusal("src_ip,dst_ip\n10.0.0.1,10.0.0.2\n", "not a pcap");
  refusal(write_all({}).substr(0, 20), "header is cut short");
  refusal(write_all(numbered(2), {.link = Link{147}}), "link type 147");
  refusal(write_all(numbered(2), {.pcapng = true, .link = Link{147}}), "link type 147");
}

TEST(Reader, MergesFilesByTime) {
  for (u64 seed = 0; seed < 20; ++seed) {
    std::mt19937_64 random(seed);
    const Records all = numbered(500);
    std::vector<Records> parts(4);
    u64 part = 0;
    for (const Record& record : all) {
      if (random() % (1 + seed * seed) == 0) part = random() % parts.size();
      parts[part].push_back(record);
    }
    std::vector<Bytes> files(parts.size());
    std::ranges::transform(parts, files.begin(), [&](const Records& records) {
      return write_all(records, {.pcapng = random() % 2 == 0});
    });
    EXPECT_TRUE(read_all(files, 64 + random() % 4000).records == all) << seed;
  }
}

TEST(Reader, WildTimestampsDoNotMoveTheRestOfTheirFile) {
  for (const Nanoseconds wild : {second, 2 * t0}) {
    for (const auto& [at, count] : {std::pair(0, 1), {1, 1}, {50, 1}, {50, 4}, {98, 1}, {99, 1}}) {
      Records even = numbered(100, t0, 2 * ms);
      for (Record& record : std::span(even).subspan(at, count)) record.first = wild;
      Records merged = read_all({write_all(even), write_all(numbered(100, t0 + ms, 2 * ms))}).records;
      ASSERT_EQ(std::erase_if(merged, [&](const Record& record) { return record.first == wild; }), count);
      EXPECT_TRUE(std::ranges::is_sorted(merged)) << wild << " at " << at;
    }
  }
}

TEST(Reader, MergesUnrulyFilesTheSameAtAnyBatchSize) {
  for (u64 seed = 0; seed < 30; ++seed) {
    std::mt19937_64 random(seed);
    std::vector<Bytes> files;
    while (files.size() < 3) {
      Records records = numbered(120, t0 + static_cast<Nanoseconds>(random() % 150) * ms);
      for (int count = 0; count < 5; ++count)
        records[random() % 120].first += (static_cast<Nanoseconds>(random() % 400) - 200) * ms;
      files.push_back(write_all(records));
    }
    EXPECT_TRUE(read_all(files, 64 + random() % 2000).records == read_all(files, 1 << 20, 1).records) << seed;
  }
}

}  // namespace
}  // namespace wiremill::test
