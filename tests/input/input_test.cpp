#include "wiremill/input.hpp"

#include <gmock/gmock.h>

#include <cerrno>
#include <numeric>
#include <thread>

#include "support/files.hpp"
#include "support/flow_run.hpp"
#include "support/random_traffic.hpp"
#include "wiremill/arrow.hpp"
#include "wiremill/io.hpp"

namespace wiremill::test {
namespace {

using testing::HasSubstr;
using Columns = std::vector<std::size_t>;

class Inputs : public testing::Test {
 protected:
  [[nodiscard]] Lines read(const std::vector<CaptureInput>& inputs, const Columns& columns = {}) const {
    const auto input = open_input(context, inputs, options);
    if (!columns.empty()) input->narrow(columns);
    return lines_of(*input);
  }

  Context context{{.device = Device::cpu, .threads = 3}};
  InputOptions options{
      .open_columnar = [this](const auto& path) { return open_table_reader(context, path); }};
  TemporaryFolder folder;
};

TEST_F(Inputs, TablesFollowEachOtherByName) {
  const auto first = folder.write("first.csv", "a,b,c\n1,2,3\n");
  const auto blank = folder.write("blank.csv", "\n \n");
  const auto other = folder.write("other.jsonl", R"({"c":6,"d":0,"a":4})");
  const auto input = open_input(context, {blank, first, blank, other});
  input->narrow(Columns{0, 2});
  EXPECT_EQ(lines_of(*input), (Lines{"a|c", "1|3", "4|6"}));
  EXPECT_EQ(input->progress().bytes_read, input->progress().bytes_total);
  EXPECT_THAT(message_of([&] { return read({first, other}); }),
              HasSubstr("other.jsonl: it lacks the column 'b'"));
  EXPECT_EQ(read({blank}), Lines{"value"});
  EXPECT_EQ(read({folder.write("empty", "")}), Lines{"value"});
}

TEST_F(Inputs, TablesAndCapturesDoNotMix) {
  const auto table = folder.write("table.csv", "a\n1\n");
  const auto capture = folder.write("capture.csv", capture_of(random_traffic({.packets = 10})));
  EXPECT_THROW(open_input(context, {table, capture}), UsageError);
  EXPECT_THROW(open_input(context, {capture, table}), UsageError);
  EXPECT_THROW(open_input(context, {table}, {.packets = true}), UsageError);
  EXPECT_THROW(open_input(context, {table}, {.flows = {.filter = "udp"}}), UsageError);
  EXPECT_THROW(open_input(context, {table}, {.flows = {.names = true}}), UsageError);
  EXPECT_THROW(open_input(context, {folder.path() / "missing.csv"}), IoError);
}

TEST_F(Inputs, ASilentPipeCanBeStoppedOrCancelled) {
  const Pipe pipe;
  pipe.write("1\n");
  auto input = open_input(context, {pipe.path()});
  EXPECT_EQ(input->origin(), Input::Origin::pipe);
  EXPECT_EQ(lines_of(input->next()), Lines{"1"});
  pipe.write("2\n3");
  input->stop();
  EXPECT_EQ(lines_of(*input), (Lines{"value", "2"}));
  input.reset();

  std::stop_source cancel;
  pipe.write("{\"a\":1}\n");
  input = open_input(context, {pipe.path()}, {}, cancel.get_token());
  EXPECT_EQ(lines_of(input->next()), Lines{"1"});
  const std::jthread canceller([&] { cancel.request_stop(); });
  EXPECT_THROW(input->next(), Cancelled);
}

TEST_F(Inputs, ACaptureStandsForItsFlows) {
  const Bytes capture = capture_of(random_traffic({}), true);
  const auto path = folder.write("day.pcapng", capture);
  FlowReader reader(context, {path}, {.columns = {"src_ip", "protocol"}});
  const Lines expected = lines_of(reader);
  EXPECT_EQ(open_input(context, {folder.path()})->report().paths, Lines{path.string()});
  for (const CaptureInput& input : {CaptureInput(path), CaptureInput(folder.path()), in_memory(capture)})
    EXPECT_EQ(read({input}, {0, 4}), expected);
  Pipe pipe;
  const std::jthread writer([&] {
    pipe.write(capture);
    pipe.close();
  });
  EXPECT_EQ(read({pipe.path()}, {0, 4}), expected);
}

TEST_F(Inputs, PacketsHaveTheirSendersAndGaps) {
  const Pair pair;
  const Bytes capture = capture_of({{.time = t0, .frame = pair.datagram(up, 100)},
                                    {.time = t0 + 250 * ms, .frame = Bytes(60, 'x')},
                                    {.time = t0 + 750 * ms, .frame = pair.datagram(down, 200)}});
  options.packets = true;
  EXPECT_EQ(read({in_memory(capture)}),
            (Lines{"time|size|gap|src_ip|src_port|dst_ip|dst_port|protocol",
                   "2023-11-14T22:13:20.000000000Z|142||10.0.0.1|40000|10.0.0.2|5000|17",
                   "2023-11-14T22:13:20.250000000Z|60|0.25|||||",
                   "2023-11-14T22:13:20.750000000Z|242|0.5|10.0.0.2|5000|10.0.0.1|40000|17"}));
  options.flows.filter = "udp";
  EXPECT_EQ(read({in_memory(capture)}, {2}), (Lines{"gap", "", "0.75"}));
}

TEST_F(Inputs, PacketsKeepTheirOrderOnAllThreads) {
  const std::vector<TimedFrame> frames = random_traffic({});
  const Bytes capture = capture_of(frames);
  const auto input =
      open_input(context, {in_memory(capture)}, {.flows = {.batch_bytes = 4096}, .packets = true});
  std::size_t count = 0;
  while (const std::optional<Table> batch = input->next()) {
    for (std::size_t row = 0; row < batch->rows(); ++row, ++count) {
      ASSERT_EQ(batch->values<i64>("time")[row], frames.at(count).time);
      const Nanoseconds gap = count == 0 ? 0 : frames[count].time - frames[count - 1].time;
      ASSERT_EQ(batch->values<double>("gap")[row], static_cast<double>(gap) / one_second);
    }
  }
  EXPECT_EQ(count, frames.size());
}

TEST_F(Inputs, ColumnarFilesAreNarrowedAndKeepTheirOrder) {
  constexpr std::size_t batch_rows = 300'000;
  const auto schema = std::make_shared<Schema>(Schema{{.name = "other"}, {.name = "id"}});
  const std::vector<i64> zeros(batch_rows);
  std::vector<i64> ids(8 * batch_rows);
  std::iota(ids.begin(), ids.end(), 0);
  for (const auto& [name, format] :
       {std::pair("t.parquet", TableFormat::parquet), {"t.arrow", TableFormat::arrow}}) {
    const auto sink = open_table_writer(context, *schema, folder.path() / name, format);
    for (std::size_t first = 0; first < ids.size(); first += batch_rows)
      sink->write(Table(schema, batch_rows, {{.values = zeros.data()}, {.values = &ids[first]}}, nullptr));
    sink->finish();
    const auto input = open_input(context, {folder.path() / name}, options);
    input->narrow(Columns{1});
    EXPECT_EQ(header_of(*input), "id");
    std::vector<i64> found;
    while (const std::optional<Table> batch = input->next()) {
      EXPECT_EQ(input->row_number(0), found.size() + 1);
      const std::span<const i64> values = batch->values<i64>("id");
      found.insert(found.end(), values.begin(), values.end());
    }
    EXPECT_TRUE(found == ids) << name;
  }
  EXPECT_THAT(message_of([&] { return read({folder.write("t.csv", "id\n1\n"), folder.path() / "t.arrow"}); }),
              HasSubstr("t.arrow: the column 'id' is int64, and text in the first table"));
}

TEST_F(Inputs, AnArrowStreamSkipsEmptyBatchesAndReportsItsFailure) {
  struct State {
    Context context;
    std::shared_ptr<Schema> schema = std::make_shared<Schema>(Schema{{.name = "x"}});
    i64 value = 7;
    std::size_t calls = 0;
  } state;
  ArrowArrayStream stream{
      .get_schema =
          [](ArrowArrayStream* self, ArrowSchema* out) {
            export_schema(*static_cast<State*>(self->private_data)->schema, out);
            return 0;
          },
      .get_next =
          [](ArrowArrayStream* self, ArrowArray* out) {
            State& own = *static_cast<State*>(self->private_data);
            if (own.calls == 2) return EIO;
            export_table(own.context, Table(own.schema, own.calls++, {{.values = &own.value}}, nullptr), out);
            return 0;
          },
      .get_last_error = [](ArrowArrayStream*) { return "the disk is gone"; },
      .release = [](ArrowArrayStream* self) { self->release = nullptr; },
      .private_data = &state};
  const auto input = as_input(import_stream(&stream));
  EXPECT_EQ(stream.release, nullptr);
  EXPECT_EQ(header_of(*input), "x");
  EXPECT_EQ(lines_of(input->next()), Lines{"7"});
  EXPECT_EQ(message_of<Error>([&] { input->next(); }), "the disk is gone");
}

}  // namespace
}  // namespace wiremill::test
