#pragma once

#include <array>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "capture/stream.hpp"
#include "flow/annotator.hpp"
#include "flow/backend.hpp"
#include "flow/schema.hpp"
#include "flow/window.hpp"
#include "wiremill/flow.hpp"

namespace wiremill::flow {

/// Part of the definition of the table, and so no options. Tests shrink them to reach every border.
struct Limits {
  u32 round_records = 1U << 20;
  u32 max_row_packets = Rules{}.max_packets;
  /// A little under 32 huge pages, which threads share evenly.
  std::size_t batch_rows = 80'000;
};

enum class Delivery : u8 { to_host, in_place };

/// Drives a back end through the stream, one round at a time.
class Engine {
 public:
  /// A `stream` stands in for the inputs.
  Engine(Context context, const std::vector<CaptureInput>& inputs, const FlowOptions& options,
         const Limits& limits = {}, const std::stop_token& cancel = {},
         std::unique_ptr<capture::Stream> stream = nullptr);

  [[nodiscard]] const Schema& schema() const { return *schema_.schema(); }
  [[nodiscard]] const FlowStats& stats() const { return stats_; }
  [[nodiscard]] Progress progress() const { return reader_->progress(); }
  [[nodiscard]] u64 rows_before_latest() const { return stats_.flows - latest_rows_; }
  void stop() { reader_->stop(); }

  std::optional<Table> next(Delivery delivery = Delivery::to_host);

 private:
  std::unique_ptr<Backend> choose_backend();
  bool fold_round();
  void complete_stats();
  FragmentSet collect(Epoch* epoch);
  std::vector<TimeRange> look_ahead(Epoch& epoch);
  bool is_sweep_due(const Round& round, const Epoch& epoch);
  void write_batches();
  Table write_batch_on_gpu();

  Context context_;
  Settings settings_;
  FlowSchema schema_;
  Limits limits_;
  FlowStats stats_;
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> on_cancel_;
  Intake intake_;
  NameBook names_;
  std::unique_ptr<Annotator> annotator_;
  std::unique_ptr<capture::Stream> reader_;
  std::unique_ptr<Backend> backend_;
  Window window_;

  u64 round_ = 0;
  std::array<FragmentSet, 3> fragments_;  ///< Of the previous, the current and the next round.
  SkipCounts skipped_{};
  u64 late_packets_ = 0;
  Nanoseconds end_time_ = 0;
  std::size_t latest_rows_ = 0;
  std::size_t open_flows_ = 0;
  u64 records_since_sweep_ = 0;
  TimeRange seen_{.first = end_of_time, .last = no_time};
  std::size_t finished_rows_ = 0;
  std::size_t written_rows_ = 0;
  bool was_sparse_ = false;
  std::deque<Table> batches_;
  std::exception_ptr failure_;
};

}  // namespace wiremill::flow
