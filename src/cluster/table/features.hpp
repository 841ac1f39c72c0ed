// From a table's columns to the numbers that are clustered.
#pragma once

#include <atomic>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "cluster/dataset.hpp"
#include "core/cells.hpp"
#include "wiremill/cluster.hpp"

namespace wiremill::cluster {

/// Throws UsageError unless each name is that of a column of numbers or text.
std::vector<std::size_t> find_features(const Schema& schema, const std::vector<std::string>& names);

/// The columns that may measure something, by their names and the first batch's cells. `doubtful` gets those
/// that are left out for being text, but hold some numbers.
std::vector<std::size_t> usual_features(const Table& first, std::vector<std::string>& doubtful);

/// A batch, and where it came from.
struct Rows {
  const Table& table;
  const TableSource& source;
  std::string file;
};

/// Reads columns as rows of doubles, with NaN for what is undefined.
class FeatureReader {
 public:
  /// The first batch settles how text is read.
  FeatureReader(const Table& first, std::vector<std::size_t> places, bool takes_logarithm,
                const std::string& decimal);

  /// On all threads. `place_of` says where a row goes, and those after it up to the end of its block, in
  /// which `rows_before` come before the batch. Throws FormatError.
  void read(ThreadPool& pool, const Rows& rows, std::size_t rows_before,
            const std::function<double*(std::size_t)>& place_of) const;

  /// Text columns that are empty in the first batch may turn out to hold no numbers. That is then no error.
  void doubt_empty_columns(const Table& first);
  [[nodiscard]] bool holds_no_numbers(std::size_t feature) const { return trust_[feature] == Trust::lost; }

 private:
  enum class Trust : u8 { given, doubted, lost };

  void read_column(const Rows& rows, std::size_t feature, std::size_t first, std::span<double> out) const;

  std::vector<std::size_t> places_;
  bool takes_logarithm_;
  CellReader cells_;
  mutable std::vector<std::atomic<Trust>> trust_;
};

/// Throws FormatError.
void read_weights(const FeatureReader& column, ThreadPool& pool, const Rows& rows, std::span<double> weights);

/// Scaled values need no more than a float.
constexpr Type scaled_type(Scale scale) { return scale == Scale::none ? Type::float64 : Type::float32; }

/// Writes the model's features, of scaled_type, for rows of `width` values in which they are at `places`.
void scale_rows(const ClusterModel& model, std::span<const std::size_t> places, std::span<const double> rows,
                std::size_t width, std::byte* out);

/// Of a value as FeatureReader gives it.
double in_original_units(Scale scale, double value);

}  // namespace wiremill::cluster
