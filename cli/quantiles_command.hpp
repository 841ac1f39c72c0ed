#pragma once

#include <string>
#include <vector>

#include "command.hpp"
#include "wiremill/quantile_table.hpp"

namespace wiremill::cli {

struct QuantilesArguments {
  std::vector<std::string> inputs;
  LiveInput live;
  InputOptions input_options;
  std::vector<std::string> quantiles;
  std::string interpolation = "none";
  std::string save_sketch;
  QuantileOptions options;
};

Exit run_quantiles(const QuantilesArguments& arguments, const CommonOptions& common);

}  // namespace wiremill::cli
