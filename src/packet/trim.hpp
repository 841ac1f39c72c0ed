#pragma once

#include "packet/decode.hpp"

namespace wiremill::packet {

/// The size of most frames after trim_to_headers.
inline constexpr u32 usual_trimmed_bytes = fixed_ip_bytes<4> + plain_transport_bytes;

/// Cuts a frame down to what decode() needs of it: the headers of a plain packet, everything of any other.
/// Sending only that to the GPU keeps payloads off the bus. The frame's offset counts from `buffer`.
/// A link header that says nothing more is dropped too, unless `keep_link` is set.
WIREMILL_HD_INLINE Frame trim_to_headers(const u8* buffer, Frame frame, bool keep_link = false) {
  HeaderCursor cursor = start_of(buffer + frame.offset, frame);
  frame.captured_bytes = cursor.captured_end;
  Path path;
  if (find_ip(cursor, layer_of_link(frame.link), path) != Skip::none) return frame;
  u32 kept = usual_trimmed_bytes;
  if (!is_plain<4>(cursor)) {
    if (!is_plain<6>(cursor)) return frame;
    kept = fixed_ip_bytes<6> + plain_transport_bytes;
  }
  if (keep_link || path.word != 0) {
    frame.captured_bytes = cursor.at + kept;
    return frame;
  }
  return {.time = frame.time,
          .offset = frame.offset + cursor.at,
          .captured_bytes = kept,
          .wire_bytes = frame.wire_bytes - cursor.at,
          .link = Link::raw,
          .interface = frame.interface};
}

}  // namespace wiremill::packet
