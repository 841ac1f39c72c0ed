#pragma once

#include <string>
#include <vector>

#include "command.hpp"
#include "wiremill/cluster.hpp"

namespace wiremill::cli {

struct ClusterArguments {
  std::vector<std::string> inputs;
  InputOptions input_options;
  std::string clusters = std::to_string(ClusterOptions{}.clusters[0]);
  std::string scale{name_of(ClusterOptions{}.scale)};
  std::string model;
  std::string save_model;
  ClusterOptions options;
};

Exit run_cluster(const ClusterArguments& arguments, const CommonOptions& common);

}  // namespace wiremill::cli
