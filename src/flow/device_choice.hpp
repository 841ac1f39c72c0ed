#pragma once

#include <memory>
#include <string>

#include "flow/backend.hpp"
#include "wiremill/context.hpp"

namespace wiremill::flow {

struct DeviceChoice {
  Device device = Device::cpu;
  std::unique_ptr<Backend> backend;
  /// Why the job runs on the CPU although the GPU was asked for.
  std::string note;
};

/// `plain_records` counts the input that is neither compressed nor a pipe: the rest arrives too slowly
/// for the device to matter. Throws DeviceError if the GPU was asked for and there is none.
DeviceChoice choose_device(Resources& resources, const BackendOptions& options, u64 plain_records);

}  // namespace wiremill::flow
