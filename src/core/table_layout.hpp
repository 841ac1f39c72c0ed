#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "core/memory.hpp"
#include "wiremill/table.hpp"

namespace wiremill {

/// Places every buffer of a table in one block, so that one copy moves it between devices.
/// Each buffer has room for a whole number of 64-row words.
class TableLayout {
 public:
  struct Place {
    std::optional<std::size_t> values;
    std::optional<std::size_t> validity;
  };

  /// The fields marked in `all_zero` get no room for their values, and share one run of zeros.
  TableLayout(std::shared_ptr<const Schema> schema, std::size_t rows, const std::vector<bool>& all_zero = {});

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] const Place& place(std::size_t column) const { return places_[column]; }

  /// Rows of the table whose buffers lie in `block`. `first` is a multiple of 8.
  [[nodiscard]] Table adopt(const Block& block, std::size_t first, std::size_t rows, Device device) const;

 private:
  std::shared_ptr<const Schema> schema_;

  std::vector<Place> places_;
  std::size_t bytes_ = 0;
};

}  // namespace wiremill
