#pragma once

#include "core/record_reader.hpp"

namespace wiremill {

/// As a separator, it stands for any run of spaces and tabs.
inline constexpr char blank_separator = ' ';

RecordFormat csv_format(char separator);

}  // namespace wiremill
