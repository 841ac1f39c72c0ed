#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace wiremill::cli {

/// Prints "wiremill: " and the text on standard error, with control characters made harmless.
void say(std::string_view text);

/// 1234567 as "1,234,567".
std::string grouped_digits(std::uint64_t number);

/// "1 flow", "1,024 flows".
std::string counted(std::uint64_t number, std::string_view noun);

std::size_t terminal_width(int descriptor);

}  // namespace wiremill::cli
