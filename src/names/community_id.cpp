#include "names/community_id.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <cstring>

#include "names/digest.hpp"
#include "packet/transport.hpp"

namespace wiremill::names {

char* write_community_id(char* out, Ends ends) {
  namespace protocol = packet::protocol;
  const bool icmp = protocol::is_icmp(ends.protocol);
  packet::Transport message;
  if (icmp) {
    describe_icmp(ends.protocol, ends.icmp_type_and_code, message);
    ends.port = {static_cast<u16>(message.ports >> 16), static_cast<u16>(message.ports)};
  }
  const int order = std::memcmp(ends.address.data(), &ends.address[1], sizeof(packet::Address));
  if (!message.one_way && (order != 0 ? order > 0 : ends.port[0] > ends.port[1])) {
    std::ranges::reverse(ends.address);
    std::ranges::reverse(ends.port);
  }

  std::array<char, 40> hashed{};
  char* end = &hashed[2];  // After the seed.
  const std::size_t address_bytes = ends.ip_version == 4 ? 4 : sizeof(packet::Address);
  for (const packet::Address& address : ends.address)
    end = std::copy_n(reinterpret_cast<const char*>(&address + 1) - address_bytes, address_bytes, end);
  *end = static_cast<char>(ends.protocol);
  end += 2;
  if (icmp || ends.protocol == protocol::tcp || ends.protocol == protocol::udp ||
      ends.protocol == protocol::sctp) {
    for (const u16 port : ends.port) {
      *end++ = static_cast<char>(port >> 8);
      *end++ = static_cast<char>(port);
    }
  }
  const auto digest = sha1({hashed.data(), end});
  out = std::copy_n("1:", 2, out);
  return out + EVP_EncodeBlock(reinterpret_cast<u8*>(out), digest.data(), digest.size());
}

}  // namespace wiremill::names
