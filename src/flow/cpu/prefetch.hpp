#pragma once

#include <cstddef>

namespace wiremill::flow::cpu {

/// Starts loading as many cache lines as an object fills.
template <class T>
void prefetch(const T& object) {
  constexpr std::size_t cache_line = 64;
  const auto* bytes = reinterpret_cast<const char*>(&object);
  for (std::size_t at = 0; at < sizeof(T); at += cache_line) __builtin_prefetch(bytes + at);
}

}  // namespace wiremill::flow::cpu
