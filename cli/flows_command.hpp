#pragma once

#include <string>
#include <vector>

#include "command.hpp"
#include "wiremill/flow.hpp"

namespace wiremill::cli {

struct FlowsArguments {
  std::vector<std::string> captures;
  LiveInput live;
  unsigned rotate_seconds = 0;
  std::string layout{name_of(FlowOptions{}.layout)};
  std::string labels;
  std::string model;
  LabelOptions label_options;
  FlowOptions options;
};

Exit run_flows(const FlowsArguments& arguments, const CommonOptions& common);

}  // namespace wiremill::cli
