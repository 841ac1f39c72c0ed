#include "traffic/frames.hpp"

#include <arpa/inet.h>

#include <stdexcept>

#include "packet/tunnel.hpp"

namespace wiremill::traffic {
namespace {

Bytes byte(std::size_t value) { return {static_cast<char>(value)}; }

Bytes address(const std::string& text) {
  const bool v6 = text.find(':') != std::string::npos;
  Bytes bytes = zeros(v6 ? 16 : 4);
  if (inet_pton(v6 ? AF_INET6 : AF_INET, text.c_str(), bytes.data()) != 1) {
    throw std::invalid_argument("not an address: " + text);
  }
  return bytes;
}

}  // namespace

Bytes hex(std::string_view digits) {
  Bytes bytes;
  for (std::size_t at = 0; at < digits.size(); ++at) {
    if (digits[at] != ' ') bytes += byte(std::stoul(std::string(digits.substr(at++, 2)), nullptr, 16));
  }
  return bytes;
}

Bytes big16(std::size_t value) { return byte(value >> 8) + byte(value); }
Bytes big32(std::size_t value) { return big16(value >> 16) + big16(value); }

Bytes zeros(std::size_t count) {
  Bytes bytes(count, '\0');
  return bytes;
}

Bytes tcp(const Tcp& header, const Bytes& payload) {
  return big16(header.source_port) + big16(header.destination_port) + big32(header.sequence) +
         big32(header.acknowledged) + byte((5U + header.option_words) << 4) + byte(header.flags) +
         big16(header.window) + zeros(4) + Bytes(std::size_t{4} * header.option_words, '\1') + payload;
}

Bytes udp(u16 source_port, u16 destination_port, const Bytes& payload) {
  return big16(source_port) + big16(destination_port) + big16(8 + payload.size()) + zeros(2) + payload;
}

Bytes icmp(u8 type, u8 code, const Bytes& payload) { return byte(type) + byte(code) + zeros(6) + payload; }

Bytes ip(const Ip& header, const Bytes& body) {
  const Bytes ends = address(header.source) + address(header.destination);
  if (ends.size() == 8) {
    return hex("45 00") + big16(20 + body.size()) + big16(header.fragment_id) +
           big16(header.fragment_offset / 8 | (header.more_fragments ? 0x2000 : 0)) + byte(header.ttl) +
           byte(header.protocol) + zeros(2) + ends + body;
  }
  Bytes extension;
  if (header.more_fragments || header.fragment_offset != 0) {
    extension = byte(header.protocol) + zeros(1) +
                big16(header.fragment_offset | (header.more_fragments ? 1 : 0)) + big32(header.fragment_id);
  }
  return hex("60 00 00 00") + big16(extension.size() + body.size()) +
         byte(extension.empty() ? header.protocol : 44) + byte(header.ttl) + ends + extension + body;
}

Bytes type_of(const Bytes& ip_packet) { return hex(ip_packet.at(0) >> 4 == 6 ? "86dd" : "0800"); }

Bytes ethernet_with(const Bytes& typed_body) { return hex("020000000002 020000000001") + typed_body; }

Bytes ethernet(const Bytes& ip_packet) { return ethernet_with(type_of(ip_packet) + ip_packet); }

Bytes vxlan(u32 network, const Bytes& inner_frame) {
  return ethernet(ip({.source = "192.0.2.1", .destination = "192.0.2.2", .protocol = packet::protocol::udp},
                     udp(49152, packet::port::vxlan, hex("08000000") + big32(network << 8) + inner_frame)));
}

}  // namespace wiremill::traffic
