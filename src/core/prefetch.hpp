#pragma once

#include <cstddef>

#include "core/portable.hpp"

namespace wiremill {

inline constexpr std::size_t cache_line_bytes = 64;

// These must be inlined by force. GCC finds that they have no effect, and otherwise deletes the calls.

/// Starts loading as many cache lines as an object fills.
template <class T>
__attribute__((always_inline)) inline void prefetch(const T& object) {
  const auto* bytes = reinterpret_cast<const char*>(&object);
  for (std::size_t at = 0; at < sizeof(T); at += cache_line_bytes) __builtin_prefetch(bytes + at);
}

/// Starts loading one line into the second-level cache, which can have more loads under way than the first.
WIREMILL_HD_INLINE void prefetch_far([[maybe_unused]] const void* place) {
#ifndef __CUDA_ARCH__
  __builtin_prefetch(place, 0, 2);
#endif
}

/// Starts loading the line that lies `distance` bytes further on, which need not exist. Stores retire in
/// order, so a stream of them into cold memory otherwise waits for one line at a time.
WIREMILL_HD_INLINE void prefetch_ahead([[maybe_unused]] const void* place,
                                       [[maybe_unused]] std::size_t distance) {
#ifndef __CUDA_ARCH__
  // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic may not leave its array.
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(place) + distance));
#endif
}

}  // namespace wiremill
