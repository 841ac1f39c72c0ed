// Histograms as the data points of OTLP JSON.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/portable.hpp"
#include "wiremill/quantile.hpp"

namespace wiremill::quantile {

std::string write_data_point(const Histogram& histogram);

/// Throws FormatError.
Histogram read_data_point(std::string_view text);

struct DataPoint {
  std::string metric;
  /// When read, also those of the resource.
  std::map<std::string, std::string> attributes;
  /// 0 if unknown.
  Nanoseconds start = 0;
  Nanoseconds end = 0;
  Histogram histogram;
  bool is_cumulative = false;
};

/// Of a cumulative series, keeps only the latest point since each start.
std::vector<DataPoint> without_superseded(std::vector<DataPoint> points);

/// One line with a request that a collector takes.
std::string write_metrics(std::span<const DataPoint> points);

/// The exponential histograms in any number of requests or bare points; a bare one is the metric "value".
/// Throws FormatError.
std::vector<DataPoint> read_metrics(std::string_view text);

}  // namespace wiremill::quantile
