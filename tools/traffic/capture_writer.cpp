#include "traffic/capture_writer.hpp"

#include <algorithm>

namespace wiremill::traffic {
namespace {

Bytes padded(const Bytes& bytes) { return bytes + zeros(-bytes.size() % 4); }

}  // namespace

CaptureWriter::CaptureWriter(const CaptureStyle& style) : style_(style) {
  if (style.pcapng) {
    add_block(0x0a0d0d0a, integer(0x1a2b3c4d, 4) + integer(1, 2) + integer(0, 2) + integer(~u64{0}, 8));
    add_interface(style.link, style.nanoseconds ? option(9, hex("09")) : Bytes());
  } else {
    bytes_ = integer(style.nanoseconds ? 0xa1b23c4d : 0xa1b2c3d4, 4) + integer(2, 2) + integer(4, 2) +
             zeros(8) + integer(style.snap_length, 4) + integer(static_cast<u16>(style.link), 4);
  }
}

Bytes CaptureWriter::integer(u64 value, std::size_t size) const {
  Bytes bytes(reinterpret_cast<const char*>(&value), size);
  if (style_.big_endian) std::ranges::reverse(bytes);
  return bytes;
}

void CaptureWriter::put(u32 value) {
  if (style_.big_endian) value = __builtin_bswap32(value);
  bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
}

Bytes CaptureWriter::option(u16 code, const Bytes& value) const {
  return integer(code, 2) + integer(value.size(), 2) + padded(value);
}

CaptureWriter& CaptureWriter::add_block(u32 type, const Bytes& body) {
  const Bytes size = integer(12 + round_up(body.size(), 4), 4);
  bytes_ += integer(type, 4) + size + padded(body) + size;
  return *this;
}

CaptureWriter& CaptureWriter::add_interface(packet::Link link, const Bytes& options) {
  return add_block(1,
                   integer(static_cast<u16>(link), 2) + zeros(2) + integer(style_.snap_length, 4) + options);
}

CaptureWriter& CaptureWriter::add_ticks(u64 ticks, std::string_view frame, u32 interface) {
  const std::string_view kept = frame.substr(0, style_.snap_length);
  const u64 size = 32 + round_up(kept.size(), 4);
  for (const u64 word : {u64{6}, size, u64{interface}, ticks >> 32, ticks, kept.size(), frame.size()})
    put(word);
  bytes_.append(kept).append(-kept.size() % 4, '\0');
  put(size);
  return *this;
}

CaptureWriter& CaptureWriter::add(Nanoseconds time, std::string_view frame, u32 interface) {
  const Nanoseconds tick = style_.nanoseconds ? 1 : 1000;
  if (style_.pcapng) return add_ticks(time / tick, frame, interface);
  const std::string_view kept = frame.substr(0, style_.snap_length);
  put(time / one_second);
  put(time % one_second / tick);
  put(kept.size());
  put(frame.size());
  bytes_ += kept;
  return *this;
}

}  // namespace wiremill::traffic
