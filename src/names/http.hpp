#pragma once

#include <string_view>

#include "names/finding.hpp"

namespace wiremill::names {

/// Whether the bytes start with a word in capitals and a request's target.
inline bool may_start_http(std::string_view bytes) {
  constexpr std::size_t shortest_method = 3;
  constexpr std::size_t longest_method = 16;
  std::size_t size = 0;
  while (size < smaller(bytes.size(), longest_method) && bytes[size] >= 'A' && bytes[size] <= 'Z') ++size;
  if (size < shortest_method) return false;
  const std::string_view target = bytes.substr(size);
  return target.starts_with(" /") || target.starts_with(" *") || target.starts_with(" http") ||
         bytes.starts_with("CONNECT ");
}

/// The Host header of the HTTP/1 request that the stream starts with.
Parsed parse_http_request(std::string_view stream);

}  // namespace wiremill::names
