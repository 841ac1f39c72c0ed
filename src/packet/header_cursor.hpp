#pragma once

#include <bit>
#include <cstring>

#include "core/portable.hpp"

namespace wiremill::packet {

/// A position in a frame's bytes. Reads are relative to it, and has() must vouch for them first.
struct HeaderCursor {
  const u8* bytes;
  u32 at;
  u32 captured_end;
  u32 true_end;  ///< Where the current layer ended on the wire.

  [[nodiscard]] WIREMILL_HD_INLINE bool has(u32 count) const { return at + count <= captured_end; }
  [[nodiscard]] WIREMILL_HD_INLINE u32 true_bytes_left() const { return true_end > at ? true_end - at : 0; }
  WIREMILL_HD_INLINE void advance(u32 count) { at += count; }

  [[nodiscard]] WIREMILL_HD_INLINE u8 byte(u32 offset) const { return bytes[at + offset]; }

  template <class T>
  [[nodiscard]] WIREMILL_HD_INLINE T little(u32 offset) const {
    T value;
    memcpy(&value, bytes + at + offset, sizeof value);
    return value;
  }

  [[nodiscard]] WIREMILL_HD_INLINE u16 big16(u32 offset) const { return std::rotl(little<u16>(offset), 8); }

  [[nodiscard]] WIREMILL_HD_INLINE u32 big32(u32 offset) const {
    const auto value = little<u32>(offset);
    return value << 24 | (value & 0xff00) << 8 | (value >> 8 & 0xff00) | value >> 24;
  }
};

}  // namespace wiremill::packet
