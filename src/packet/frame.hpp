#pragma once

#include "core/portable.hpp"

namespace wiremill::packet {

/// LINKTYPE values of the tcpdump.org registry.
enum class Link : u16 {
  null = 0,
  ethernet = 1,
  ppp = 9,
  raw_bsd = 12,
  raw_openbsd = 14,
  ppp_hdlc = 50,
  pppoe = 51,
  raw = 101,
  cisco_hdlc = 104,
  wifi = 105,
  loop = 108,
  linux_cooked = 113,
  radiotap = 127,
  ppi = 192,
  ipv4 = 228,
  ipv6 = 229,
  linux_cooked2 = 276,
  filtered =
      0xffff,  ///< Not of the registry: a filter refused the frame, which now has no time and no bytes.
};

/// One captured packet, whatever file format it came from.
struct Frame {
  Nanoseconds time;  ///< no_time if the capture's timestamp cannot be represented.
  u32 offset;        ///< Of the packet's bytes, in the buffer that goes with the frame.
  u32 captured_bytes;
  u32 wire_bytes;  ///< At least captured_bytes.
  Link link;
  u16 interface;
};

}  // namespace wiremill::packet
