#include "quantile/otlp.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>
#include <tuple>

#include "core/text.hpp"
#include "quantile/histogram.hpp"
#include "wiremill/error.hpp"

namespace wiremill::quantile {
namespace {

using Json = nlohmann::json;
using Attributes = std::map<std::string, std::string>;

constexpr int delta_temporality = 1;
constexpr int cumulative_temporality = 2;
constexpr int finest_foreign_scale = 20;

/// A data point has no field for these, so they are attributes where they are not 0.
constexpr std::array<std::pair<const char*, u64 ValueCounts::*>, 3> other_counts{
    {{"wiremill.nulls", &ValueCounts::nulls},
     {"wiremill.nans", &ValueCounts::nans},
     {"wiremill.infinities", &ValueCounts::infinities}}};

Json json_of_side(const Histogram& histogram, int sign) {
  std::vector<Bucket> side;
  std::ranges::copy_if(histogram.buckets, std::back_inserter(side),
                       [&](const Bucket& b) { return b.sign == sign; });
  if (side.empty()) return Json::object();
  const i32 offset = smaller(side.front().index, side.back().index);
  std::vector<std::string> counts(std::abs(side.back().index - side.front().index) + 1, "0");
  for (const Bucket& bucket : side) counts[bucket.index - offset] = std::to_string(bucket.count);
  return {{"offset", offset}, {"bucketCounts", counts}};
}

Json json_of(const Histogram& histogram, const Attributes& attributes) {
  const auto zeros = std::ranges::find(histogram.buckets, 0, &Bucket::sign);
  Json point{{"count", std::to_string(histogram.counts.finite)},
             {"scale", histogram.scale},
             {"zeroCount", std::to_string(zeros != histogram.buckets.end() ? zeros->count : 0)},
             {"positive", json_of_side(histogram, 1)},
             {"negative", json_of_side(histogram, -1)}};
  if (histogram.counts.finite != 0) point.update({{"min", histogram.min}, {"max", histogram.max}});
  for (const auto& [key, value] : attributes)
    point["attributes"].push_back({{"key", key}, {"value", {{"stringValue", value}}}});
  for (const auto& [key, member] : other_counts) {
    if (const u64 count = histogram.counts.*member; count != 0)
      point["attributes"].push_back({{"key", key}, {"value", {{"intValue", std::to_string(count)}}}});
  }
  return point;
}

[[noreturn]] void refuse(std::string_view reason) {
  throw FormatError(fmt::format("this is no exponential histogram in OTLP JSON: {}", reason));
}

/// Null if it is absent.
const Json& member(const Json& object, const char* name) {
  static const Json absent;
  if (!object.is_object() && !object.is_null()) refuse(fmt::format("'{}' should be in an object", name));
  const auto found = object.find(name);
  return found != object.end() ? *found : absent;
}

std::string text_of(const Json& value) {
  if (value.is_structured()) refuse("a list or an object stands for a number or a name");
  return value.is_string() ? value.get<std::string>() : value.dump();
}

/// Protobuf writes a number as such or as a string, and leaves out a zero.
template <class T>
T number_of(const Json& value, std::string_view name) {
  const std::string text = value.is_null() ? "0" : text_of(value);
  T number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(number))
    refuse(fmt::format("'{}' cannot be {:.40}", name, text));
  return number;
}

template <class T>
T number_at(const Json& object, const char* name) {
  return number_of<T>(member(object, name), name);
}

void read_attributes(const Json& owner, Attributes& attributes) {
  for (const Json& attribute : member(owner, "attributes")) {
    for (const Json& value : member(attribute, "value")) {
      if (value.is_primitive()) attributes[text_of(member(attribute, "key"))] = text_of(value);
    }
  }
}

void add_bucket(Histogram& histogram, const Bucket& bucket) {
  if (bucket.count == 0) return;
  if (__builtin_add_overflow(histogram.counts.finite, bucket.count, &histogram.counts.finite))
    refuse("its counts add up to 2^64 or more");
  histogram.buckets.push_back(bucket);
}

void read_side(const Json& side, i32 sign, int written_scale, Histogram& histogram) {
  i64 written_index = number_at<i32>(side, "offset");
  for (const Json& item : member(side, "bucketCounts")) {
    const auto count = number_of<u64>(item, "bucketCounts");
    const auto index =
        static_cast<i32>(smaller<i64>(written_index++ >> (written_scale - histogram.scale), INT32_MAX));
    if (const BucketRange range = range_of_bucket(histogram.scale, index);
        count != 0 && range.first > range.last)
      refuse("a bucket lies beyond the range of a double");
    add_bucket(histogram, {.sign = sign, .index = index, .count = count});
  }
}

/// The minimum (`side` -1) or the maximum (1), which a writer need not keep.
double read_extreme(const Json& point, const char* name, int side, const Histogram& histogram) {
  constexpr double logarithm_tolerance = 1e-9;
  const Bucket& bucket = side < 0 ? histogram.buckets.front() : histogram.buckets.back();
  const BucketRange range = range_of_bucket(histogram.scale, bucket.index);
  if (member(point, name).is_null()) return bucket.sign * middle_of(range);
  const double extreme = number_at<double>(point, name) + 0.0;
  const double inner_end = bucket.sign * (bucket.sign == side ? range.first : range.last);
  if (side * (inner_end - extreme) >
      larger(logarithm_tolerance * std::abs(inner_end), std::numeric_limits<double>::min()))
    refuse(fmt::format("'{}' contradicts the buckets", name));
  return extreme;
}

/// Takes the attributes that stand for counts out of `attributes`.
Histogram histogram_of(const Json& point, Attributes& attributes) {
  if (std::ranges::none_of(std::array{"scale", "count", "timeUnixNano"},
                           [&](auto name) { return point.contains(name); }))
    refuse("it has no count and no scale");
  const int scale = number_at<int>(point, "scale");
  if (scale < min_scale || scale > finest_foreign_scale) refuse(fmt::format("'scale' cannot be {}", scale));
  Histogram histogram{.scale = smaller(scale, max_scale)};
  add_bucket(histogram, {.sign = 0, .index = 0, .count = number_at<u64>(point, "zeroCount")});
  if (histogram.counts.finite != 0 && number_at<double>(point, "zeroThreshold") != 0)
    throw FormatError(
        "the histogram has rounded values to zero (zeroThreshold), so no relative error can hold");
  read_side(member(point, "negative"), -1, scale, histogram);
  read_side(member(point, "positive"), 1, scale, histogram);
  tidy(histogram.buckets);
  if (histogram.counts.finite != number_at<u64>(point, "count"))
    refuse("'count' is not the sum of its buckets");
  if (histogram.counts.finite != 0) {
    histogram.min = read_extreme(point, "min", -1, histogram);
    histogram.max = read_extreme(point, "max", 1, histogram);
    if (histogram.min > histogram.max) refuse("'min' is above 'max'");
  }
  read_attributes(point, attributes);
  for (const auto& [key, count] : other_counts) {
    if (const auto found = attributes.extract(key))
      histogram.counts.*count = number_of<u64>(found.mapped(), key);
  }
  return histogram;
}

class PointList {
 public:
  void add_document(const Json& document) {
    if (member(document, "resourceMetrics").is_null()) add_point(document, {.metric = "value"});
    for (const Json& resource : member(document, "resourceMetrics")) {
      Attributes shared;
      read_attributes(member(resource, "resource"), shared);
      for (const Json& scope : member(resource, "scopeMetrics")) {
        for (const Json& metric : member(scope, "metrics")) add_metric(metric, shared);
      }
    }
  }

  std::vector<DataPoint> points;

 private:
  void add_metric(const Json& metric, const Attributes& shared) {
    const Json& body = member(metric, "exponentialHistogram");
    const Json& temporality = member(body, "aggregationTemporality");
    const bool is_cumulative =
        temporality == cumulative_temporality || temporality == "AGGREGATION_TEMPORALITY_CUMULATIVE";
    for (const Json& point : member(body, "dataPoints"))
      add_point(
          point,
          {.metric = text_of(member(metric, "name")), .attributes = shared, .is_cumulative = is_cumulative});
  }

  void add_point(const Json& json, DataPoint point) {
    point.histogram = histogram_of(json, point.attributes);
    point.start = number_at<Nanoseconds>(json, "startTimeUnixNano");
    point.end = number_at<Nanoseconds>(json, "timeUnixNano");
    points.push_back(std::move(point));
  }
};

}  // namespace

std::vector<DataPoint> without_superseded(std::vector<DataPoint> points) {
  std::vector<DataPoint> kept;
  std::map<std::tuple<std::string, Attributes, Nanoseconds>, std::size_t> series;
  for (DataPoint& point : points) {
    const std::size_t place =
        point.is_cumulative
            ? series.try_emplace({point.metric, point.attributes, point.start}, kept.size()).first->second
            : kept.size();
    if (place == kept.size()) {
      kept.push_back(std::move(point));
    } else if (point.end >= kept[place].end) {
      kept[place] = std::move(point);
    }
  }
  return kept;
}

std::string write_data_point(const Histogram& histogram) { return json_of(histogram, {}).dump(); }

Histogram read_data_point(std::string_view text) {
  std::vector<DataPoint> points = without_superseded(read_metrics(text));
  if (points.size() != 1)
    throw FormatError(fmt::format("a sketch is one data point, and these are {}", points.size()));
  return std::move(points[0].histogram);
}

std::string write_metrics(std::span<const DataPoint> points) {
  Json metrics = Json::array();
  std::map<std::string_view, std::size_t> places;
  for (const DataPoint& point : points) {
    const auto [place, is_new] = places.try_emplace(point.metric, metrics.size());
    if (is_new)
      metrics.push_back({{"name", point.metric},
                         {"exponentialHistogram", {{"aggregationTemporality", delta_temporality}}}});
    Json json = json_of(point.histogram, point.attributes);
    if (point.start > 0) json["startTimeUnixNano"] = std::to_string(point.start);
    if (point.end > 0) json["timeUnixNano"] = std::to_string(point.end);
    metrics[place->second]["exponentialHistogram"]["dataPoints"].push_back(std::move(json));
  }
  Json request;
  request["resourceMetrics"][0]["scopeMetrics"][0] = {{"scope", {{"name", "wiremill"}}},
                                                      {"metrics", std::move(metrics)}};
  return request.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::vector<DataPoint> read_metrics(std::string_view text) {
  PointList list;
  std::istringstream stream{std::string(text)};
  while (!(stream >> std::ws).eof()) {
    Json document;
    try {
      stream >> document;
    } catch (const Json::exception&) {
      refuse("its JSON is cut or malformed");
    }
    list.add_document(document);
  }
  return std::move(list.points);
}

}  // namespace wiremill::quantile
