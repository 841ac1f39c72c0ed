// A schedule's cells that are not empty. Each parser throws FormatError, with a reason that is to follow the
// text.
#pragma once

#include <string_view>

#include "label/rule_index.hpp"
#include "wiremill/table.hpp"

namespace wiremill::label {

u128 number_of(const AddressBytes& address);

/// An address, or a prefix such as 10.0.0.0/8.
Range parse_addresses(std::string_view text);
Range parse_port(std::string_view text);
/// A number, or a name such as TCP.
Range parse_protocol(std::string_view text);

}  // namespace wiremill::label
