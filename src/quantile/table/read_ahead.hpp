#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "core/portable.hpp"
#include "wiremill/input.hpp"

namespace wiremill::quantile {

struct Batch {
  [[nodiscard]] u64 row_number(std::size_t row) const {
    return row_numbers.size() == 1 ? row_numbers[0] + row : row_numbers[row];
  }

  Table table;
  std::string file;
  /// Only the first, if the others follow it without a gap.
  std::vector<u64> row_numbers;
  Nanoseconds arrival;
};

struct Round {
  std::vector<Batch> batches;
  /// Later batches arrive after this.
  Nanoseconds time;
  bool is_last;
};

/// Reads an input on a thread of its own, while the round before is worked on.
class ReadAhead {
 public:
  /// `stop` is what the input obeys. It is requested at the end.
  ReadAhead(Input& input, std::stop_source stop);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ~ReadAhead();

  /// A full round or, if it is urgent, what has arrived, which after a short wait may be nothing.
  /// Rethrows what stopped the input, after the batches before it.
  Round take(bool is_urgent);

 private:
  void read();

  Input& input_;
  std::stop_source stop_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<Batch> batches_;
  std::size_t bytes_ = 0;
  bool has_ended_ = false;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace wiremill::quantile
