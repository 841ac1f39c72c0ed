// Memory on either device, for code that is the same for both.
#pragma once

#include "core/resources.hpp"

namespace wiremill {

/// Memory that may outlive the job. Throws DeviceError or std::bad_alloc.
Block allocate_on(Device device, Resources& resources, std::size_t bytes);

/// A copy on `device` of bytes that lie on the other one.
Block copy_to(Device device, Resources& resources, const void* from, std::size_t bytes);

/// Waits for the work on gpu_input_stream().
void wait_for_gpu_input();

}  // namespace wiremill
