#pragma once

#include <deque>
#include <exception>
#include <functional>

#include "scan/feeder.hpp"
#include "scan/pipeline.hpp"
#include "scan/rows.hpp"
#include "wiremill/scan.hpp"

namespace wiremill::scanning {

/// What stands behind a ScanReader.
class Engine {
 public:
  Engine(Context context, Matcher matcher, const std::vector<CaptureInput>& inputs,
         const ScanOptions& options, const Limits& limits = {}, const std::stop_token& cancel = {});
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() { stop_.request_stop(); }

  [[nodiscard]] const Schema& schema() const { return maker_.schema(); }
  std::optional<Table> next();
  [[nodiscard]] const ScanStats& stats() const { return stats_; }
  [[nodiscard]] Progress progress() const { return feeder_.progress(); }
  [[nodiscard]] u64 rows_before_latest() const { return rows_before_latest_; }

 private:
  void advance();
  void write_matches();
  [[nodiscard]] std::optional<Table> table_of(const Found& found) const;
  void count_matches();
  void write_counts();

  Context context_;
  Matcher matcher_;
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> on_cancel_;
  Job job_;
  ScanStats stats_;
  std::vector<Input> inputs_;
  TableMaker maker_;
  Feeder feeder_;
  Pipeline pipeline_;

  /// Hits that are not in a table yet.
  Found found_{};
  std::deque<Table> tables_;
  bool has_ended_ = false;
  std::exception_ptr failure_;
  u64 rows_ = 0;
  u64 rows_before_latest_ = 0;

  /// By pattern, for the input that is being counted, and the patterns whose count is not zero.
  std::vector<u64> counts_;
  std::vector<u32> counted_;
  u32 counted_input_ = 0;
  std::vector<Row> count_rows_;
};

}  // namespace wiremill::scanning
