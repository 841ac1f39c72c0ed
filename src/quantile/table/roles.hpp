// Which columns of the input are values, keys and time.
#pragma once

#include <optional>
#include <vector>

#include "wiremill/quantile_table.hpp"

namespace wiremill::quantile {

/// A name that is no column, but whose parts between commas all are, stands for those.
std::vector<std::string> split_lists(const Schema& schema, const std::vector<std::string>& names);

struct Roles {
  /// Places in the schema. Without named columns, `values` has text columns too, until choose_text() has run.
  std::vector<std::size_t> values;
  std::vector<std::size_t> keys;
  /// Absent without windows, and for windows over the time of arrival.
  std::optional<std::size_t> time;
  /// The columns that choose_text() dropped although they were empty or held some numbers.
  std::vector<std::string> doubtful;

  /// Throws UsageError.
  Roles(const Schema& schema, const QuantileOptions& options, Input::Origin origin);

  [[nodiscard]] std::vector<std::size_t> all() const;

  /// Drops the text columns that nobody named and that hold no numbers. Throws UsageError if none is left.
  void choose_text(const Table& first);
};

}  // namespace wiremill::quantile
