// The first pass over a part of the stream, which needs nothing from other parts and so runs on every thread.
#pragma once

#include <string>
#include <vector>

#include "capture/part.hpp"
#include "names/finding.hpp"
#include "packet/decode.hpp"

namespace wiremill::names {

enum class Protocol : u8 { tls, http, quic };

/// Bytes that mean something only together with other packets'.
struct Piece {
  enum class Role : u8 {
    /// Starts a message, or for QUIC belongs to one.
    opens,
    /// TCP payload that may or may not go on with a message.
    continues,
    /// A QUIC datagram that its own connection ID does not open.
    sealed,
  };

  u64 record;
  u32 sequence;  ///< TCP's, or the offset in QUIC's handshake.
  u32 offset;    ///< In Notes::bytes.
  u32 size;
  u8 id_size;  ///< For QUIC: the connection ID lies right before the bytes.
  Role role;
  Protocol protocol;
};

inline constexpr u64 opens_bit = 1;

struct Notes {
  u64 end_record = 0;
  /// From messages that lie in one packet.
  std::shared_ptr<Findings> findings;
  std::vector<Piece> pieces;
  /// For each piece, a hash of its flow and direction, with opens_bit set if that is its role.
  std::vector<u64> senders;
  std::string bytes;

  [[nodiscard]] std::string_view bytes_of(const Piece& piece) const {
    return std::string_view(bytes).substr(piece.offset, piece.size);
  }
  [[nodiscard]] std::string_view id_of(const Piece& piece) const {
    return std::string_view(bytes).substr(piece.offset - piece.id_size, piece.id_size);
  }
};

Parsed parse(Protocol protocol, std::string_view start);

/// Replaces what `notes` holds.
void take_notes(const capture::Part& part, const packet::DecodeOptions& options, u64 seed, Notes& notes);

}  // namespace wiremill::names
