#pragma once

#include <string>
#include <vector>

#include "command.hpp"
#include "wiremill/flow.hpp"

namespace wiremill::cli {

struct FlowsArguments {
  std::vector<std::string> captures;

  FlowOptions options;
};

Exit run_flows(const FlowsArguments& arguments, const CommonOptions& common);

}  // namespace wiremill::cli
