#pragma once

#include <string>
#include <vector>

#include "command.hpp"
#include "wiremill/scan.hpp"

namespace wiremill::cli {

struct ScanArguments {
  std::vector<std::string> paths;
  std::string patterns;
  MatcherOptions matcher;
  ScanOptions options;
};

Exit run_scan(const ScanArguments& arguments, const CommonOptions& common);

}  // namespace wiremill::cli
