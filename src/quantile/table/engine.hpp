#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

#include "quantile/table/exact_store.hpp"
#include "quantile/table/intake.hpp"
#include "quantile/table/saved.hpp"
#include "quantile/table/slider.hpp"

namespace wiremill::quantile {

/// Drives an input through a store, and the store's answers into batches.
class Engine {
 public:
  using Open = std::function<std::unique_ptr<Input>(const std::stop_token&)>;

  /// `flows` says how long an interface's rows may take to come.
  Engine(Context context, QuantileOptions options, const std::stop_token& cancel, const Open& open,
         const FlowOptions& flows);
  Engine(Context context, QuantileOptions options, const std::vector<std::string>& sketch_files);

  const Schema& schema();
  std::optional<Table> next();

  [[nodiscard]] u64 rows_before_latest() const { return rows_before_latest_; }
  [[nodiscard]] const QuantileStats& stats() const { return stats_; }
  /// Null for saved sketches.
  [[nodiscard]] Input* input() const { return input_.get(); }

 private:
  Engine(Context context, QuantileOptions options, const std::stop_token& cancel);

  void open_sketch_file();
  void remembering_failure(const std::function<void()>& work);
  void settle_schema();
  void start_intake(const Table& first);
  void read_round();
  void finish_input();
  void deliver(std::vector<Summary> summaries);
  bool make_batches();
  void write_summary(const Summary& summary, RowWriter& rows) const;

  Context context_;
  QuantileOptions options_;
  QuantileStats stats_;
  RowLayout layout_;
  int scale_;
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> on_cancel_;
  std::optional<OutputFile> sketch_file_;
  std::unique_ptr<Input> input_;
  std::optional<Roles> roles_;
  std::unique_ptr<Intake> intake_;
  BackendOptions backend_options_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<ExactStore> exact_;
  std::unique_ptr<SketchStore> sketches_;
  std::unique_ptr<Slider> slider_;
  std::unique_ptr<ReadAhead> read_ahead_;

  std::shared_ptr<const Schema> schema_;
  bool has_ended_ = false;
  i64 first_open_pane_ = no_pane;
  std::vector<Summary> summaries_;
  /// Of exact_, or else of summaries_.
  std::size_t groups_written_ = 0;
  std::deque<Table> batches_;
  u64 rows_before_latest_ = 0;
  u64 rows_delivered_ = 0;
  std::exception_ptr failure_;
};

}  // namespace wiremill::quantile
