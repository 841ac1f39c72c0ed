#pragma once

#include "command.hpp"

namespace wiremill::cli {

Exit run_devices();

}  // namespace wiremill::cli
