#include "label/cells.hpp"

#include <arpa/inet.h>

#include <bit>
#include <map>
#include <string>

#include "core/text.hpp"
#include "wiremill/error.hpp"

namespace wiremill::label {
namespace {

Range parse_whole_number(std::string_view text, u64 most, const char* refusal) {
  // A column with gaps is saved as real numbers. Three zeros could be thousands.
  for (const std::string_view zeros : {".0", ",0", ".00", ",00"}) {
    if (text.ends_with(zeros)) text.remove_suffix(zeros.size());
  }
  const std::optional<u64> value = parse_unsigned(text);
  if (!value || *value > most) throw FormatError(refusal);
  return {.low = *value, .high = *value};
}

}  // namespace

u128 number_of(const AddressBytes& address) {
  const auto [front, back] = std::bit_cast<std::array<u64, 2>>(address);
  return u128{__builtin_bswap64(front)} << 64 | __builtin_bswap64(back);
}

Range parse_addresses(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::string host(trimmed(text.substr(0, slash)));
  AddressBytes address{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  const bool ipv4 = inet_pton(AF_INET, host.c_str(), &address[12]) == 1;
  const u64 bits = ipv4 ? 32 : 128;
  const std::optional<u64> fixed =
      slash == std::string_view::npos ? bits : parse_unsigned(trimmed(text.substr(slash + 1)));
  if ((!ipv4 && inet_pton(AF_INET6, host.c_str(), address.data()) != 1) || !fixed || *fixed > bits)
    throw FormatError("is neither an address nor a prefix such as 10.0.0.0/8");
  const u128 free = bits - *fixed == 128 ? ~u128{0} : (u128{1} << (bits - *fixed)) - 1;
  return {.low = number_of(address) & ~free, .high = number_of(address) | free};
}

Range parse_port(std::string_view text) {
  return parse_whole_number(text, 65535, "is no port from 0 to 65535");
}

Range parse_protocol(std::string_view text) {
  static const std::map<std::string, u8> numbers{{"icmp", 1}, {"igmp", 2}, {"tcp", 6},     {"udp", 17},
                                                 {"gre", 47}, {"esp", 50}, {"icmpv6", 58}, {"sctp", 132}};
  if (const auto found = numbers.find(lower_case(text)); found != numbers.end())
    return {.low = found->second, .high = found->second};
  return parse_whole_number(text, 255, "is neither a protocol's number nor a name such as TCP");
}

}  // namespace wiremill::label
