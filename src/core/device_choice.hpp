#pragma once

#include <string>

#include "wiremill/context.hpp"

namespace wiremill {

struct DeviceChoice {
  Device device = Device::cpu;
  /// Why the job runs on the CPU although the GPU was asked for.
  std::string note;
};

/// `seconds_saved` is what the job would gain on a GPU that is ready. Throws DeviceError if the GPU was asked
/// for and there is none.
DeviceChoice choose_device(Device asked, double seconds_saved);

}  // namespace wiremill
