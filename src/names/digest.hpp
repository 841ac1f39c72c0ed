// Hashes of short inputs. OpenSSL's older calls, because the newer ones allocate and share a counter among
// threads, which costs more than the hash.
#pragma once

#include <openssl/sha.h>

#include <array>
#include <string_view>

#include "core/portable.hpp"

namespace wiremill::names {

using Sha256 = std::array<u8, SHA256_DIGEST_LENGTH>;

template <std::size_t Size>
std::string_view view_of(const std::array<u8, Size>& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), Size};
}

/// Of both, one after the other.
inline Sha256 sha256(std::string_view first, std::string_view second = {}) {
  SHA256_CTX state;
  Sha256 digest;
  SHA256_Init(&state);
  SHA256_Update(&state, first.data(), first.size());
  SHA256_Update(&state, second.data(), second.size());
  SHA256_Final(digest.data(), &state);
  return digest;
}

inline std::array<u8, SHA_DIGEST_LENGTH> sha1(std::string_view bytes) {
  SHA_CTX state;
  std::array<u8, SHA_DIGEST_LENGTH> digest;
  SHA1_Init(&state);
  SHA1_Update(&state, bytes.data(), bytes.size());
  SHA1_Final(digest.data(), &state);
  return digest;
}

}  // namespace wiremill::names
