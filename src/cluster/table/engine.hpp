#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <optional>

#include "cluster/table/assigner.hpp"
#include "wiremill/output_file.hpp"

namespace wiremill::cluster {

/// Fits a model to an input unless it is given one, and then assigns the input's rows.
class Engine {
 public:
  using Open = std::function<std::unique_ptr<Input>()>;

  /// With `reopen`, stored rows that do not fit in memory are read twice.
  Engine(Context context, ClusterOptions options, std::unique_ptr<Input> input, Open reopen,
         std::stop_token stop);

  [[nodiscard]] const Schema& schema() const { return schema_; }
  std::optional<Table> next();

  [[nodiscard]] u64 rows_before_latest() const { return rows_before_latest_; }
  [[nodiscard]] const ClusterStats& stats() const { return stats_; }
  [[nodiscard]] const Input& input() const { return *input_; }
  [[nodiscard]] bool has_model() const { return options_.model.has_value(); }

 private:
  void fit();
  std::optional<Table> next_assigned();
  void finish();
  void save(const ClusterModel& model);

  Context context_;
  ClusterOptions options_;
  std::unique_ptr<Input> input_;
  Open reopen_;
  std::stop_token stop_;
  Schema schema_;
  ClusterStats stats_;
  std::optional<OutputFile> model_file_;
  std::unique_ptr<Assigner> assigner_;
  /// Where the rows to assign come from: these, and then the source, if there is one.
  std::deque<Table> kept_;
  Input* source_ = nullptr;
  std::unique_ptr<Input> reopened_;
  u64 rows_fitted_ = 0;
  u64 rows_before_latest_ = 0;
  u64 rows_delivered_ = 0;
  bool has_ended_ = false;
  std::exception_ptr failure_;
};

}  // namespace wiremill::cluster
