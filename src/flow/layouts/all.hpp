#pragma once

#include "flow/layouts/cicflowmeter.hpp"
#include "flow/layouts/native.hpp"
#include "flow/layouts/nfstream.hpp"

namespace wiremill::flow {

/// No layout calls its visitor more often.
inline constexpr std::size_t max_columns = 144;

/// Visits the row itself, which stands for its Basics, and then the layout's columns.
template <Convention Layout, class Visitor>
WIREMILL_HD_INLINE void visit_row(const Row& row, u32 steps, Visitor& put) {
  put({"", ""}, row);
  if constexpr (Layout == Convention::native) native::visit_columns(row, steps, put);
  if constexpr (Layout == Convention::cicflowmeter) cicflowmeter::visit_columns(row, steps, put);
  if constexpr (Layout == Convention::nfstream) nfstream::visit_columns(row, steps, put);
}

/// Calls use with the convention as a std::integral_constant.
template <class Use>
auto for_convention(Convention convention, Use use) {
  if (convention == Convention::native) return use(std::integral_constant<Convention, Convention::native>());
  if (convention == Convention::nfstream)
    return use(std::integral_constant<Convention, Convention::nfstream>());
  return use(std::integral_constant<Convention, Convention::cicflowmeter>());
}

}  // namespace wiremill::flow
