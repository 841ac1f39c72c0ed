#include "names/quic.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <memory>

#include "names/bytes.hpp"
#include "names/digest.hpp"
#include "wiremill/error.hpp"

namespace wiremill::names {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t tag_bytes = 16;
constexpr std::size_t sample_bytes = 16;
constexpr std::size_t max_number_bytes = 4;

struct Version {
  std::string_view salt;
  std::string_view label_prefix = "quic ";
  u8 initial_type = 0;
};

std::optional<Version> version_of(u64 number) {
  constexpr auto draft_23 =
      "\xc3\xee\xf7\x12\xc7\x2e\xbb\x5a\x11\xa7\xd2\x43\x2b\xb4\x63\x65\xbe\xf9\xf5\x02"sv;
  constexpr auto draft_29 =
      "\xaf\xbf\xec\x28\x99\x93\xd2\x4c\x9e\x97\x86\xf1\x9c\x61\x11\xe0\x43\x90\xa8\x99"sv;
  constexpr auto version_1 =
      "\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a"sv;
  constexpr auto version_2 =
      "\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9"sv;
  constexpr u64 metas_draft_27 = 0xface'b002;
  const u64 draft = number >> 8 == 0xff'0000 ? number & 0xff : 0;
  if (number == 1 || draft == 33 || draft == 34) return Version{.salt = version_1};
  if (number == 0x6b33'43cf) return Version{.salt = version_2, .label_prefix = "quicv2 ", .initial_type = 1};
  if (draft >= 29 && draft <= 32) return Version{.salt = draft_29};
  if ((draft >= 23 && draft <= 28) || number == metas_draft_27) return Version{.salt = draft_23};
  return std::nullopt;
}

struct LongPacket {
  Version version;
  bool is_initial;
  std::string_view destination;
  std::string_view header;  ///< Up to the packet number.
  std::string_view body;
};

std::optional<LongPacket> read_long_packet(ByteReader& datagram) {
  const std::string_view start = datagram.rest();
  const u64 first = datagram.number(1);
  const std::optional<Version> version = version_of(datagram.number(4));
  if ((first & 0x80) == 0 || !version) return std::nullopt;
  LongPacket packet{.version = *version,
                    .is_initial = (first >> 4 & 3) == version->initial_type,
                    .destination = datagram.counted(1)};
  datagram.counted(1);
  if (packet.is_initial) datagram.take(datagram.variable_number());  // The token.
  const u64 size = datagram.variable_number();
  packet.header = start.substr(0, start.size() - datagram.rest().size());
  packet.body = datagram.take(size);
  if (datagram.ran_out() || size < max_number_bytes + sample_bytes) return std::nullopt;
  return packet;
}

/// OpenSSL's own HKDF takes ten times as long as these few blocks. No key here is secret.
Sha256 hmac(std::string_view key, std::string_view message) {
  const auto padded = [&](u8 pad) {
    std::array<u8, SHA256_CBLOCK> block;
    block.fill(pad);
    for (std::size_t at = 0; at < key.size(); ++at) block[at] ^= key[at];
    return block;
  };
  return sha256(view_of(padded(0x5c)), view_of(sha256(view_of(padded(0x36)), message)));
}

/// TLS 1.3's HKDF-Expand-Label, for no more than one block. Only the first `size` bytes count.
Sha256 expand(const Sha256& secret, std::string_view prefix, std::string_view label, char size) {
  constexpr auto protocol = "tls13 "sv;
  std::array<char, 32> info{0, size, static_cast<char>(protocol.size() + prefix.size() + label.size())};
  char* end = &info[3];
  for (const std::string_view part : {protocol, prefix, label, "\0\1"sv})
    end = std::ranges::copy(part, end).out;
  return hmac(view_of(secret), {info.data(), end});
}

class Cipher {
 public:
  Cipher(const char* name, bool encrypts) {
    const std::unique_ptr<EVP_CIPHER, void (*)(EVP_CIPHER*)> kind(EVP_CIPHER_fetch(nullptr, name, nullptr),
                                                                  EVP_CIPHER_free);
    if (!state_ || !kind ||
        EVP_CipherInit_ex2(state_.get(), kind.get(), nullptr, nullptr, encrypts ? 1 : 0, nullptr) != 1)
      throw Error(std::string("OpenSSL does not provide ") + name);
  }

  void start(const Sha256& key, const u8* nonce = nullptr) {
    EVP_CipherInit_ex2(state_.get(), nullptr, key.data(), nonce, -1, nullptr);
  }

  /// Without `out`, the bytes are only authenticated.
  void add(std::string_view bytes, char* out) {
    int written = 0;
    EVP_CipherUpdate(state_.get(), reinterpret_cast<u8*>(out), &written,
                     reinterpret_cast<const u8*>(bytes.data()), static_cast<int>(bytes.size()));
  }

  bool has_tag(std::string_view tag) {
    int written = 0;
    return EVP_CIPHER_CTX_ctrl(state_.get(), EVP_CTRL_AEAD_SET_TAG, tag_bytes,
                               const_cast<char*>(tag.data())) == 1 &&
           EVP_CipherFinal_ex(state_.get(), nullptr, &written) == 1;
  }

 private:
  std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> state_{EVP_CIPHER_CTX_new(),
                                                                    EVP_CIPHER_CTX_free};
};

bool decrypt(const LongPacket& packet, std::string_view first_destination, std::string& plain) {
  constexpr char key_bytes = 16;
  constexpr char nonce_bytes = 12;
  thread_local Cipher header_cipher("AES-128-ECB", true);
  thread_local Cipher body_cipher("AES-128-GCM", false);
  const std::string_view prefix = packet.version.label_prefix;
  const Sha256 secret =
      expand(hmac(packet.version.salt, first_destination), "", "client in", SHA256_DIGEST_LENGTH);

  std::array<char, sample_bytes> mask{};
  header_cipher.start(expand(secret, prefix, "hp", key_bytes));
  header_cipher.add(packet.body.substr(max_number_bytes, sample_bytes), mask.data());
  std::string header(packet.header);
  header[0] = static_cast<char>(header[0] ^ (mask[0] & 0x0f));
  const std::size_t number_bytes = (header[0] & 3) + 1;
  Sha256 nonce = expand(secret, prefix, "iv", nonce_bytes);
  for (std::size_t at = 0; at < number_bytes; ++at) {
    header += static_cast<char>(packet.body[at] ^ mask[1 + at]);
    nonce[nonce_bytes - number_bytes + at] ^= header.back();
  }

  plain.resize(packet.body.size() - number_bytes - tag_bytes);
  body_cipher.start(expand(secret, prefix, "key", key_bytes), nonce.data());
  body_cipher.add(header, nullptr);
  body_cipher.add(packet.body.substr(number_bytes, plain.size()), plain.data());
  return body_cipher.has_tag(packet.body.substr(packet.body.size() - tag_bytes));
}

void read_frames(ByteReader payload, std::vector<CryptoFrame>& frames) {
  enum : u8 { ping = 1, ack = 2, ack_with_counts = 3, crypto = 6 };
  while (true) {
    payload.take(payload.rest().find_first_not_of('\0'));  // Padding.
    const u64 type = payload.variable_number();
    if (type == crypto) {
      const u64 offset = payload.variable_number();
      frames.push_back({.offset = offset, .bytes = std::string(payload.take(payload.variable_number()))});
    } else if (type == ack || type == ack_with_counts) {
      payload.variable_number();
      payload.variable_number();
      u64 numbers = 2 * payload.variable_number() + (type == ack ? 1 : 4);
      while (numbers-- != 0 && !payload.ran_out()) payload.variable_number();
    } else if (type != ping) {
      return;
    }
  }
}

}  // namespace

std::optional<std::string_view> initial_destination(std::string_view datagram) {
  ByteReader reader(datagram);
  const std::optional<LongPacket> packet = read_long_packet(reader);
  return packet && packet->is_initial ? std::optional(packet->destination) : std::nullopt;
}

std::optional<std::vector<CryptoFrame>> open_initials(std::string_view datagram,
                                                      std::string_view first_destination) {
  thread_local std::string plain;
  std::optional<std::vector<CryptoFrame>> frames;
  ByteReader reader(datagram);
  while (const std::optional<LongPacket> packet = read_long_packet(reader)) {
    if (!packet->is_initial) continue;
    if (!decrypt(*packet, first_destination, plain)) break;
    read_frames(ByteReader(plain), frames ? *frames : frames.emplace());
  }
  return frames;
}

}  // namespace wiremill::names
