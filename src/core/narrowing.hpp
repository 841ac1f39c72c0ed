#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace wiremill {

/// The items that belong to the columns of TableSource::narrow. If it names none, the first stays, for the
/// rows.
template <class T>
std::vector<T> narrowed(const std::vector<T>& items, std::span<const std::size_t> columns) {
  std::vector<T> kept;
  for (const std::size_t column : columns) kept.push_back(items.at(column));
  if (kept.empty() && !items.empty()) kept.push_back(items.front());
  return kept;
}

}  // namespace wiremill
