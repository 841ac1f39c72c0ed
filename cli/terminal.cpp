#include "terminal.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>

#include <cstdio>

#include "core/text.hpp"

namespace wiremill::cli {

void say(std::string_view text) {
  std::fputs(fmt::format("wiremill: {}\n", printable(text)).c_str(), stderr);
}

std::string grouped_digits(std::uint64_t number) { return fmt::format("{}", fmt::group_digits(number)); }

std::string counted(std::uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", grouped_digits(number), noun, number == 1 ? "" : "s");
}

std::size_t terminal_width(int descriptor) {
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col != 0 ? size.ws_col : 80;
}

}  // namespace wiremill::cli
