#pragma once

#include <string>
#include <vector>

#include "command.hpp"
#include "wiremill/scan.hpp"
#include "wiremill/signature.hpp"

namespace wiremill::cli {

struct ScanArguments {
  std::vector<std::string> paths;
  std::string patterns;
  MatcherOptions matcher;
  ScanOptions options;
  std::vector<std::string> clamav;
  std::vector<std::string> yara;
  std::vector<std::string> define;
  FindingOptions finding_options;
  bool fails_on_match = false;
};

Exit run_scan(const ScanArguments& arguments, const CommonOptions& common);

}  // namespace wiremill::cli
