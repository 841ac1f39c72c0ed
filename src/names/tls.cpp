// The ClientHello, and its JA4 fingerprint as FoxIO specifies it.
#include "names/tls.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "names/bytes.hpp"
#include "names/digest.hpp"

namespace wiremill::names {
namespace {

namespace extension {
constexpr u16 server_name = 0;
constexpr u16 signature_algorithms = 13;
constexpr u16 alpn = 16;
constexpr u16 supported_versions = 43;
}  // namespace extension

/// Values that clients make up, to keep servers tolerant (RFC 8701).
bool is_grease(u16 value) { return (value & 0x0f0f) == 0x0a0a && value >> 8 == (value & 0xff); }

struct Hello {
  u16 version = 0;
  bool has_server_name = false;
  std::string_view server_name;
  std::string_view protocols;
  std::string_view signature_algorithms;
  std::string_view ciphers;
  std::vector<u16> extensions;
};

void read_codes(std::string_view bytes, std::vector<u16>& codes) {
  codes.clear();
  for (ByteReader reader(bytes); reader.rest().size() >= 2;) {
    if (const auto code = static_cast<u16>(reader.number(2)); !is_grease(code)) codes.push_back(code);
  }
}

void read_extension(u16 type, ByteReader body, Hello& hello, std::vector<u16>& scratch) {
  if (!is_grease(type)) hello.extensions.push_back(type);
  if (type == extension::alpn) hello.protocols = body.counted(2);
  if (type == extension::signature_algorithms) hello.signature_algorithms = body.counted(2);
  if (type == extension::supported_versions) {
    read_codes(body.counted(1), scratch);
    if (!scratch.empty()) hello.version = std::ranges::max(scratch);
  }
  if (type == extension::server_name && !hello.has_server_name) {
    hello.has_server_name = true;
    ByteReader list(body.counted(2));
    const bool is_host = list.number(1) == 0;
    const std::string_view name = list.counted(2);
    if (is_host && !list.ran_out()) hello.server_name = name;
  }
}

/// Reads as far as the body goes, and says whether every length in it held.
bool read_hello(ByteReader body, Hello& hello, std::vector<u16>& scratch) {
  constexpr std::size_t random_bytes = 32;
  hello.version = static_cast<u16>(body.number(2));
  body.take(random_bytes);
  body.counted(1);  // The session.
  hello.ciphers = body.counted(2);
  body.counted(1);  // Compression methods.
  ByteReader extensions(body.rest().empty() ? "" : body.counted(2));
  while (!extensions.rest().empty()) {
    const auto type = static_cast<u16>(extensions.number(2));
    const std::string_view contents = extensions.counted(2);
    if (!extensions.ran_out()) read_extension(type, ByteReader(contents), hello, scratch);
  }
  return !body.ran_out() && !extensions.ran_out();
}

std::string_view version_code(u16 version) {
  switch (version) {
    case 0x0304: return "13";
    case 0x0303: return "12";
    case 0x0302: return "11";
    case 0x0301: return "10";
    case 0x0300: return "s3";
    default: return "00";
  }
}

std::array<char, 2> protocol_code(std::string_view first) {
  if (first.empty()) return {'0', '0'};
  const auto is_plain = [](u8 byte) { return byte < 0x80 && std::isalnum(byte) != 0; };
  if (is_plain(first.front()) && is_plain(first.back())) return {first.front(), first.back()};
  return {hex_digits[static_cast<u8>(first.front()) >> 4], hex_digits[first.back() & 15]};
}

/// Appends `before`, and the codes in hex with commas between them.
void append_codes(std::string& text, std::string_view before, const std::vector<u16>& codes) {
  if (codes.empty()) return;
  text += before;
  const std::size_t start = text.size();
  text.resize(start + 5 * codes.size(), ',');
  for (char* out = &text[start]; const u16 code : codes)
    out = write_hex(write_hex(out, code >> 8), code & 0xff) + 1;
  text.pop_back();
}

void append_hash(std::string& text, std::string_view hashed) {
  constexpr std::size_t kept_bytes = 6;
  const Sha256 digest = hashed.empty() ? Sha256{} : sha256(hashed);
  text.append(1, '_').append(2 * kept_bytes, '0');
  for (std::size_t at = 0; at < kept_bytes; ++at)
    write_hex(&text[text.size() - 2 * (kept_bytes - at)], digest[at]);
}

void append_ja4(std::string& text, Hello& hello, char transport, std::vector<u16>& codes) {
  constexpr std::size_t most_counted = 99;
  thread_local std::string listed;
  read_codes(hello.ciphers, codes);
  const auto [first, last] = protocol_code(ByteReader(hello.protocols).counted(1));
  fmt::format_to(std::back_inserter(text), FMT_COMPILE("{}{}{}{:02}{:02}{}{}"), transport,
                 version_code(hello.version), hello.has_server_name ? 'd' : 'i',
                 smaller(codes.size(), most_counted), smaller(hello.extensions.size(), most_counted), first,
                 last);

  listed.clear();
  std::ranges::sort(codes);
  append_codes(listed, "", codes);
  append_hash(text, listed);

  listed.clear();
  std::erase_if(hello.extensions,
                [](u16 type) { return type == extension::server_name || type == extension::alpn; });
  std::ranges::sort(hello.extensions);
  append_codes(listed, "", hello.extensions);
  read_codes(hello.signature_algorithms, codes);
  append_codes(listed, "_", codes);
  append_hash(text, listed);
}

void append_protocols(std::string& text, std::string_view list) {
  ByteReader reader(list.substr(0, max_name_bytes));
  for (const char* comma = ""; !reader.rest().empty(); comma = ",")
    append_escaped(text += comma, reader.counted(1), ',');
}

}  // namespace

Parsed parse_client_hello(std::string_view handshake, char transport) {
  constexpr u8 client_hello = 1;
  constexpr std::size_t usual_extensions = 24;
  constexpr std::size_t usual_text_bytes = 56;
  if (!handshake.empty() && handshake[0] != client_hello) return {};
  thread_local std::vector<u16> scratch;
  ByteReader message(handshake);
  message.take(1);
  Hello hello;
  hello.extensions.reserve(usual_extensions);
  const bool sound = read_hello(ByteReader(message.counted(3)), hello, scratch);
  const bool whole = sound && !message.ran_out();
  if (!whole && hello.server_name.empty()) return {.wants_more = message.ran_out()};

  Finding finding{.kind = whole ? Kind::client_hello : Kind::partial_hello};
  finding.text.reserve(hello.server_name.size() + usual_text_bytes);
  append_escaped(finding.text, hello.server_name);
  append_protocols(finding.text += '\n', hello.protocols);
  finding.text += '\n';
  if (whole) append_ja4(finding.text, hello, transport, scratch);
  return {.finding = std::move(finding), .wants_more = message.ran_out()};
}

Parsed parse_tls_records(std::string_view stream) {
  constexpr u8 handshake_record = 0x16;
  ByteReader records(stream);
  std::string joined;
  std::string_view handshake;
  while (records.rest().starts_with(handshake_record)) {
    records.take(3);
    const std::string_view fragment = records.counted(2);
    if (!handshake.empty() && joined.empty()) joined = handshake;
    handshake = handshake.empty() ? fragment : joined.append(fragment);
  }
  Parsed parsed = parse_client_hello(handshake, 't');
  parsed.wants_more = parsed.wants_more && records.rest().empty();
  return parsed;
}

}  // namespace wiremill::names
