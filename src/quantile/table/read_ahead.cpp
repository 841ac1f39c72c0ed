#include "quantile/table/read_ahead.hpp"

#include <chrono>
#include <utility>

#include "core/clock.hpp"
#include "core/types.hpp"

namespace wiremill::quantile {
namespace {

constexpr std::size_t round_bytes = std::size_t{48} << 20;

/// With what a batch costs however few its rows are, and what grouping adds to each.
std::size_t weight_of(const Table& table) {
  return (std::size_t{4} << 10) + 4 * table.rows() + bytes_of(table);
}

std::vector<u64> row_numbers_of(const Input& input, std::size_t rows) {
  std::vector<u64> numbers(input.row_number(rows - 1) - input.row_number(0) == rows - 1 ? 1 : rows);
  for (std::size_t row = 0; row < numbers.size(); ++row) numbers[row] = input.row_number(row);
  return numbers;
}

}  // namespace

ReadAhead::ReadAhead(Input& input, std::stop_source stop)
    : input_(input), stop_(std::move(stop)), thread_([this] { read(); }) {}

ReadAhead::~ReadAhead() { stop_.request_stop(); }

void ReadAhead::read() {
  std::exception_ptr failure;
  try {
    while (std::optional<Table> table = input_.next()) {
      require_on_host(*table);
      Batch batch{.table = *table,
                  .file = input_.name(),
                  .row_numbers = row_numbers_of(input_, table->rows()),
                  .arrival = 0};
      table.reset();
      std::unique_lock lock(mutex_);
      batch.arrival = wall_time();
      bytes_ += weight_of(batches_.emplace_back(std::move(batch)).table);
      changed_.notify_all();
      changed_.wait(lock, stop_.get_token(), [&] { return bytes_ < round_bytes; });
      if (stop_.stop_requested()) throw Cancelled();
    }
  } catch (...) {
    failure = std::current_exception();
  }
  const std::scoped_lock lock(mutex_);
  failure_ = failure;
  has_ended_ = true;
  changed_.notify_all();
}

Round ReadAhead::take(bool is_urgent) {
  std::unique_lock lock(mutex_);
  if (!is_urgent) {
    changed_.wait(lock, stop_.get_token(), [&] { return has_ended_ || bytes_ >= round_bytes; });
  } else {
    changed_.wait_for(lock, stop_.get_token(), std::chrono::milliseconds(100),
                      [&] { return has_ended_ || bytes_ != 0; });
  }
  if (stop_.stop_requested()) throw Cancelled();
  if (failure_ && batches_.empty()) std::rethrow_exception(failure_);
  bytes_ = 0;
  changed_.notify_all();
  return {.batches = std::exchange(batches_, {}), .time = wall_time(), .is_last = has_ended_ && !failure_};
}

}  // namespace wiremill::quantile
