// Clusters of the rows of tables and of the flows of captures.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "wiremill/input.hpp"
#include "wiremill/kmeans.hpp"

namespace wiremill {

enum class Scale : std::uint8_t {
  none,
  /// To a mean of 0 and a deviation of 1.
  standard,
  /// sign(x) ln(1 + |x|), and then standard.
  log,
};

std::string_view name_of(Scale scale);

/// The inverse of name_of, in any letter case. Throws UsageError.
Scale parse_scale(std::string_view name);

struct Feature {
  std::string name;
  /// Of its defined values, after the logarithm. The mean stands in for a null, a NaN or an infinity.
  double mean = 0;
  double deviation = 1;

  bool operator==(const Feature&) const = default;
};

struct ClusterModel {
  /// Throws IoError or FormatError.
  static ClusterModel load(const std::filesystem::path& path);
  [[nodiscard]] std::string to_json() const;

  bool operator==(const ClusterModel&) const = default;

  Scale scale = Scale::log;
  std::vector<Feature> features;
  /// In scaled units.
  Centres centres;
};

struct ClusterSummary {
  struct Trait {
    std::size_t feature;
    /// How many of the feature's deviations the cluster lies from the mean.
    double deviations;
  };

  std::uint64_t rows = 0;
  /// The mean of its rows where the feature is defined, taken back to the original units; NaN if there is
  /// none.
  std::vector<double> centre;
  /// The features that set it apart most.
  std::vector<Trait> traits;
};

struct ClusterTrial {
  std::size_t clusters;
  double inertia;
  /// Of a sample of the rows, if several numbers of clusters are compared and it has more than one cluster.
  std::optional<double> silhouette;
  unsigned iterations;
  bool has_converged;
};

struct ClusterStats {
  /// Where the model was fitted or, if it was given, applied.
  Device device = Device::cpu;
  /// Why the device is not the one that was asked for, if it is not.
  std::string device_note;
  unsigned threads = 0;
  CaptureReport input;
  ClusterModel model;
  /// Each feature's mean, in the original units.
  std::vector<double> overall;
  /// Empty if the model was given.
  std::vector<ClusterTrial> trials;
  std::vector<std::string> constant_columns;
  std::uint64_t bytes_spilled = 0;
  std::uint64_t rows = 0;
  std::uint64_t rows_with_undefined = 0;
  /// For each feature, the rows where it is undefined.
  std::vector<std::uint64_t> undefined;
  double inertia = 0;
  std::vector<ClusterSummary> clusters;
};

std::string to_json(const ClusterStats& stats, double seconds);

struct ClusterOptions {
  /// Of several numbers of clusters, the one with the best silhouette is kept.
  std::vector<std::size_t> clusters{8};
  /// By default all numbers, except constant ones and those whose names mark them as addresses, ports, times
  /// or codes.
  std::vector<std::string> columns;
  /// A column of weights, if not empty.
  std::string weights;
  Scale scale = Scale::log;
  /// Its `clusters` and `start` are not used.
  KMeansOptions fit;
  /// With a model, nothing is fitted, and rows come as they are read.
  std::optional<ClusterModel> model;
  /// If not empty, the model is saved here.
  std::filesystem::path save_model;
  /// For text: "." or ",". By default as the cells show.
  std::string decimal;
  /// For rows and their features; 0 is half of the machine's. The rest goes to a temporary file, or is read
  /// again.
  std::size_t memory_bytes = 0;
};

/// Says whether the options name a column. Empty if they name none.
KnownName names_in(const ClusterOptions& options);

/// Reads "8", "2-12" or "4,8,16". Throws UsageError.
std::vector<std::size_t> parse_cluster_counts(std::string_view text);

namespace cluster {
class Assigner;
class Engine;
}  // namespace cluster

/// A FlowReader that, given a model, adds each flow's `cluster` and `distance`. FlowOptions::columns may then
/// name those two, and need not name the features.
class ScoredFlowReader final : public TableSource {
 public:
  /// Throws as FlowReader does, and UsageError if the flows lack a feature.
  ScoredFlowReader(const Context& context, const std::vector<CaptureInput>& inputs,
                   const FlowOptions& options, const std::optional<ClusterModel>& model,
                   const std::stop_token& cancel = {});
  ~ScoredFlowReader() override;

  [[nodiscard]] const Schema& schema() const override { return assigner_ ? *schema_ : flows_.schema(); }
  std::optional<Table> next() override;
  [[nodiscard]] std::uint64_t row_number(std::size_t row) const override { return flows_.row_number(row); }
  /// Scored flows are always on the host.
  std::optional<Table> next_in_place() { return assigner_ ? next() : flows_.next_in_place(); }
  [[nodiscard]] FlowStats stats() const;
  [[nodiscard]] Progress progress() const { return flows_.progress(); }
  void stop() { flows_.stop(); }

 private:
  FlowReader flows_;
  std::unique_ptr<cluster::Assigner> assigner_;
  /// Of the written columns among the assigner's.
  std::vector<std::size_t> places_;
  std::shared_ptr<Schema> schema_;
};

/// The input's rows with their `cluster` and `distance`. Fitted clusters are numbered from the largest.
class ClusterReader final : public TableSource {
 public:
  /// Takes what open_input does, and throws as it does.
  ClusterReader(const Context& context, const std::vector<CaptureInput>& inputs,
                const ClusterOptions& options = {}, const InputOptions& input_options = {},
                const std::stop_token& cancel = {});
  ClusterReader(const Context& context, std::unique_ptr<TableSource> source,
                const ClusterOptions& options = {}, const std::stop_token& cancel = {});
  ~ClusterReader() override;

  [[nodiscard]] const Schema& schema() const override;
  /// The first call fits the model. Throws UsageError, FormatError, IoError, DeviceError or Cancelled.
  std::optional<Table> next() override;
  [[nodiscard]] std::uint64_t row_number(std::size_t row) const override;

  /// Whether rows come while an input that may never end is read.
  [[nodiscard]] bool is_stream() const;

  /// Complete once next() has returned nothing. Not to be called while next() runs.
  [[nodiscard]] const ClusterStats& stats() const;

  /// Of the first reading. Safe on any thread.
  [[nodiscard]] Progress progress() const;

 private:
  std::unique_ptr<cluster::Engine> engine_;
};

}  // namespace wiremill
