#include "wiremill/matrix.hpp"

#include "support/flow_run.hpp"
#include "wiremill/error.hpp"

namespace wiremill::test {
namespace {

class Matrices : public OnEachDevice {
 protected:
  static std::vector<double> values_of(const Matrix& matrix) {
    const Matrix on_host = to_matrix(Context({.device = Device::cpu}), matrix, {.type = Type::float64});
    const auto* values = static_cast<const double*>(on_host.data);
    return {values, values + on_host.rows * on_host.columns};
  }

  Context context{{.device = GetParam()}};
};

TEST_P(Matrices, FlowsStayWhereTheyWereComputed) {
  constexpr u16 flows = 100;
  std::vector<double> expected;
  for (u16 flow = 0; flow < flows; ++flow) {
    capture.add(t0, Pair{.client_port = static_cast<u16>(40000 + flow)}.datagram(up, flow));
    expected.insert(expected.end(), {static_cast<double>(flow), -1, 40000.0 + flow});
  }
  flow::Engine engine(context, {in_memory(capture.bytes())}, {}, {.batch_rows = 37});
  std::vector<Table> batches;
  while (const auto batch = engine.next(flow::Delivery::in_place)) batches.push_back(*batch);
  ASSERT_EQ(batches.size(), 3);
  EXPECT_EQ(batches[0].device(), GetParam());
  if (GetParam() == Device::gpu) {
    EXPECT_THROW(std::ignore = batches[0].text(0, 0), UsageError);
  }

  const Matrix made = to_matrix(Context(), engine.schema(), batches,
                                {.missing = -1, .columns = {"payload_bytes", "iat_max", "src_port"}});
  EXPECT_EQ(made.device, GetParam());
  EXPECT_EQ(values_of(made), expected);
}

TEST_P(Matrices, AViewWithOtherStridesIsPacked) {
  constexpr std::size_t rows = 45;
  constexpr std::size_t columns = 70;
  std::vector<i16> numbers(rows * columns);
  std::vector<double> turned(numbers.size());
  for (std::size_t at = 0; at < numbers.size(); ++at)
    turned[at % columns * rows + at / columns] = numbers[at] = static_cast<i16>(at);
  Matrix view = to_matrix(
      context,
      {.data = numbers.data(), .type = Type::int16, .rows = rows, .columns = columns, .row_stride = columns});
  EXPECT_EQ(view.device, GetParam());
  EXPECT_EQ(to_matrix(context, view).data, view.data);
  std::swap(view.rows, view.columns);
  std::swap(view.row_stride, view.column_stride);
  EXPECT_EQ(values_of(view), turned);
}

RUN_ON_EACH_DEVICE(Matrices);

}  // namespace
}  // namespace wiremill::test
