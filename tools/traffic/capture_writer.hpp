#pragma once

#include <string_view>

#include "packet/frame.hpp"
#include "traffic/frames.hpp"

namespace wiremill::traffic {

struct CaptureStyle {
  bool pcapng = false;
  bool nanoseconds = false;
  bool big_endian = false;
  packet::Link link = packet::Link::ethernet;
  u32 snap_length = 262'144;
};

/// Builds a capture in memory. It starts with the file header and one interface.
class CaptureWriter {
 public:
  explicit CaptureWriter(const CaptureStyle& style = {});

  CaptureWriter& add(Nanoseconds time, std::string_view frame, u32 interface = 0);

  // These are for pcapng. Integers are in the file's byte order.
  CaptureWriter& add_interface(packet::Link link, const Bytes& options = {});
  CaptureWriter& add_block(u32 type, const Bytes& body);
  CaptureWriter& add_ticks(u64 ticks, std::string_view frame, u32 interface);
  [[nodiscard]] Bytes option(u16 code, const Bytes& value) const;
  [[nodiscard]] Bytes integer(u64 value, std::size_t size) const;

  [[nodiscard]] const Bytes& bytes() const { return bytes_; }

  /// Forgets the bytes so far, once they have been written somewhere.
  void clear() { bytes_.clear(); }

 private:
  void put(u32 value);

  CaptureStyle style_;
  Bytes bytes_;
};

}  // namespace wiremill::traffic
