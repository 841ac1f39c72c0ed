#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "core/text.hpp"
#include "wiremill/error.hpp"
#include "wiremill/quantile.hpp"

namespace wiremill {
namespace {

constexpr std::size_t most_digits = 19;

struct Product {
  u64 whole;
  u128 rest;
  u128 unit;
};

Product multiply(u64 digits, unsigned decimals, u64 count) {
  u128 product = u128{digits} * count;
  u128 unit = 1;
  for (; decimals != 0 && unit <= ~u128{0} / 10; --decimals) unit *= 10;
  // The result is then below 1, and rounding up keeps it above 0.
  for (; decimals != 0; --decimals) product = (product + 9) / 10;
  const u64 whole =
      (product | unit) >> 64 == 0 ? static_cast<u64>(product) / static_cast<u64>(unit) : product / unit;
  return {.whole = whole, .rest = product - whole * unit, .unit = unit};
}

}  // namespace

Quantile::Quantile(double fraction) : Quantile(fmt::format("{}", fraction)) {}

Quantile::Quantile(std::string_view decimal) {
  const auto refuse = [&] {
    return UsageError(
        fmt::format("a quantile is a decimal from 0 to 1 with at most {} digits, such as 0.99, not '{}'",
                    most_digits, decimal));
  };
  const std::string text = lower_case(trimmed(decimal));
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value_);
  if (error != std::errc() || end != text.data() + text.size() || std::isnan(value_) || value_ < 0 ||
      value_ > 1)
    throw refuse();
  value_ += 0.0;  // Drops the sign of a zero.
  if (value_ == 0) return;

  std::string digits = text.substr(0, text.find('e'));
  long decimals = digits.size() == text.size() ? 0 : -std::stol(text.substr(digits.size() + 1));
  if (const std::size_t point = digits.find('.'); point != std::string::npos)
    decimals += static_cast<long>(digits.erase(point, 1).size() - point);
  for (; digits.ends_with('0'); --decimals) digits.pop_back();
  digits.erase(0, digits.find_first_not_of('0'));
  // The second is a number just above 1, which reads as the double 1.
  if (digits.size() > most_digits || (std::ssize(digits) > decimals && digits != "1")) throw refuse();
  digits_ = std::stoull(digits);
  decimals_ = decimals;
}

std::uint64_t Quantile::rank(std::uint64_t count) const {
  const Product product = multiply(digits_, decimals_, count);
  return larger<u64>(1, product.whole + (product.rest != 0 ? 1 : 0));
}

Quantile::Position Quantile::position(std::uint64_t count) const {
  const Product product = multiply(digits_, decimals_, count - 1);
  return {.rank = product.whole + 1,
          .fraction = static_cast<long double>(product.rest) / static_cast<long double>(product.unit)};
}

}  // namespace wiremill
