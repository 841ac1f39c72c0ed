#pragma once

#include <chrono>

#include "core/portable.hpp"

namespace wiremill {

inline Nanoseconds wall_time() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace wiremill
