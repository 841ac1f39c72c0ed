// How values are spelled, wherever they leave as text.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "wiremill/table.hpp"

namespace wiremill {

inline constexpr std::size_t max_address_bytes = 40;

/// The room that write_value needs for any value of a field that is not text.
std::size_t max_text_bytes(const Field& field);

/// Spells a value that is neither null nor text, and returns the end of the text.
char* write_value(char* out, const Field& field, const Column& column, std::size_t row);

/// Needs room for max_address_bytes.
char* write_address(char* out, const AddressBytes& address);

/// Replaces control characters with \xNN, so that a file name cannot drive a terminal.
std::string printable(std::string_view text);

std::string lower_case(std::string_view text);

}  // namespace wiremill
