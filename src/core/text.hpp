// How values are spelled, wherever they leave as text.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "wiremill/table.hpp"

namespace wiremill {

/// The room that write_value needs for any value of the field.
std::size_t max_text_bytes(const Field& field);

/// Spells a value that is not null, and returns the end of the text.
char* write_value(char* out, const Field& field, const Column& column, std::size_t row);

/// Replaces control characters with \xNN, so that a file name cannot drive a terminal.
std::string printable(std::string_view text);

std::string lower_case(std::string_view text);

}  // namespace wiremill
