// Models as files, and the words for their options.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "cluster/frame.hpp"
#include "core/byte_source.hpp"
#include "core/column_names.hpp"
#include "core/report_json.hpp"
#include "core/text.hpp"
#include "wiremill/cluster.hpp"

namespace wiremill {
namespace {

constexpr std::array<std::string_view, 3> scale_names{"none", "standard", "log"};
constexpr std::string_view format_name = "wiremill cluster model";
constexpr int format_version = 1;

ClusterModel model_of(const Json& json) {
  if (json.at("format") != format_name) throw FormatError("it has another format");
  if (json.at("version") != format_version)
    throw FormatError(fmt::format("it has version {}, and this wiremill reads version {}",
                                  json.at("version").get<double>(), format_version));
  ClusterModel model{.scale = parse_scale(json.at("scale").get<std::string>())};
  for (const Json& feature : json.at("features")) {
    model.features.push_back(
        {.name = feature.at("name"), .mean = feature.at("mean"), .deviation = feature.at("deviation")});
    cluster::require_moderate(std::array{model.features.back().mean, model.features.back().deviation},
                              "a feature");
    if (model.features.back().deviation < std::numeric_limits<double>::min())
      throw FormatError("a deviation is not above 0");
  }
  model.centres.columns = model.features.size();
  for (const Json& centre : json.at("centres")) {
    if (centre.size() != model.features.size())
      throw FormatError("a centre does not have a value for each feature");
    for (const Json& value : centre) model.centres.values.push_back(value);
  }
  if (model.centres.size() == 0) throw FormatError("it has no centre");
  cluster::require_moderate(model.centres.values, "a centre");
  return model;
}

}  // namespace

std::string_view name_of(Scale scale) { return scale_names.at(static_cast<std::size_t>(scale)); }

Scale parse_scale(std::string_view name) {
  const auto* found = std::ranges::find(scale_names, lower_case(name));
  if (found == scale_names.end())
    throw UsageError(fmt::format("unknown scale '{}': use none, standard or log", name));
  return static_cast<Scale>(found - scale_names.begin());
}

ClusterModel ClusterModel::load(const std::filesystem::path& path) {
  const std::string text = read_file(path);
  const auto refuse = [&](std::string_view reason) {
    return FormatError(fmt::format("{}: this is no model of clusters: {}", path.string(), reason));
  };
  try {
    return model_of(Json::parse(text));
  } catch (const Json::parse_error&) {
    throw refuse("it is cut, or is no JSON");
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    throw refuse(reason.substr(reason.find(' ') + 1));  // After the library's own number for it.
  } catch (const Error& error) {
    throw refuse(error.what());
  }
}

std::string ClusterModel::to_json() const {
  Json json{{"format", format_name}, {"version", format_version}, {"scale", name_of(scale)}};
  for (const Feature& feature : features)
    json["features"].push_back(
        {{"name", feature.name}, {"mean", feature.mean}, {"deviation", feature.deviation}});
  for (std::size_t index = 0; index < centres.size(); ++index)
    json["centres"].push_back(std::vector(centres[index].begin(), centres[index].end()));
  return text_of(json);
}

KnownName names_in(const ClusterOptions& options) {
  std::vector<std::string> names = options.columns;
  if (!options.weights.empty()) names.push_back(options.weights);
  for (const Feature& feature : options.model ? options.model->features : std::vector<Feature>())
    names.push_back(feature.name);
  return knowing(names);
}

std::vector<std::size_t> parse_cluster_counts(std::string_view text) {
  constexpr std::size_t most_counts = 1000;
  std::set<std::size_t> counts;
  for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = smaller(text.find(',', start), text.size());
    const std::string_view item = text.substr(start, end - start);
    const std::size_t dash = item.find('-');
    const u64 first = parse_unsigned(trimmed(item.substr(0, dash))).value_or(0);
    const u64 last =
        dash == std::string_view::npos ? first : parse_unsigned(trimmed(item.substr(dash + 1))).value_or(0);
    if (first == 0 || last < first || last > max_clusters || counts.size() + last - first >= most_counts)
      throw UsageError(
          fmt::format("k is a number from 1 to {}, or up to {} of them such as 2-12 or 4,8,16, not '{}'",
                      max_clusters, most_counts, text));
    for (u64 count = first; count <= last; ++count) counts.insert(count);
  }
  return {counts.begin(), counts.end()};
}

}  // namespace wiremill
