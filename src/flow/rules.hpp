// The constants and settings that define a flow.
#pragma once

#include <array>
#include <string_view>

#include "core/portable.hpp"

namespace wiremill::flow {

/// Packets of a flow that are stored out of order by no more than this are put back in order.
inline constexpr Nanoseconds max_disorder = one_second;

/// A longer gap starts a new subflow, and ends a bulk.
inline constexpr Nanoseconds subflow_gap = one_second;

/// A longer gap is an idle period.
inline constexpr Nanoseconds idle_gap = 5 * one_second;

inline constexpr u32 min_bulk_packets = 4;

/// Whose rules say where a row ends and who its client is.
enum class Convention : u8 { native, cicflowmeter, nfstream };

/// The sums that only some columns need, one bit each.
namespace work {
inline constexpr u8 sizes = 1;
inline constexpr u8 times = 2;
inline constexpr u8 bulks = 4;
inline constexpr u8 headers = 8;
inline constexpr u8 all = 15;
}  // namespace work

struct Rules {
  Nanoseconds idle_timeout = 0;
  Nanoseconds active_timeout = end_of_time;
  /// Keeps every count within 32 bits.
  u32 max_packets = std::numeric_limits<i32>::max();
  /// If not 0, a row is written when it has this many packets. It then stays open, muted, for the rest.
  u32 early_packets = 0;
  Convention convention = Convention::native;
  u8 work = work::all;
};

enum class EndReason : u8 {
  none,
  fin,
  reset,
  idle_timeout,
  active_timeout,
  packet_limit,
  time_jump,
  end_of_input,
  early
};

/// The names of the reasons after `none`.
inline constexpr std::array<std::string_view, 8> end_reason_names{
    "fin", "reset", "idle_timeout", "active_timeout", "packet_limit", "time_jump", "end_of_input", "early"};

}  // namespace wiremill::flow
