// The record structure of capture files.
#pragma once

#include <cstring>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "packet/frame.hpp"

namespace wiremill::capture {

using packet::Frame;

/// No record or block may be longer.
inline constexpr u32 max_record_bytes = 16U << 20;

class Format;

/// Where a walk over records stopped.
struct Walk {
  /// The offset of the first record that was not taken.
  std::size_t next = 0;
  /// If the buffer ended inside that record, the size that would let the walk go on; otherwise 0.
  std::size_t needed = 0;
  /// If that record is invalid, why.
  std::string damage;
  /// If the records changed how later ones are read, the format from `next` on.
  std::shared_ptr<const Format> format;
};

/// How the records at some point of a file are read. Immutable, so that threads can share it.
class Format {
 public:
  virtual ~Format() = default;

  /// Appends the frames of the records that start from `from` and before `until`.
  virtual Walk walk(std::span<const u8> bytes, std::size_t from, std::size_t until,
                    std::vector<Frame>& frames) const = 0;

  /// The first offset that looks like the start of a record, in bytes that begin at `file_offset`.
  /// Only a guess: a payload can hold a capture of its own.
  [[nodiscard]] virtual std::optional<std::size_t> guess_record(std::span<const u8> bytes,
                                                                u64 file_offset) const = 0;

  /// Every link type that the file has declared so far.
  [[nodiscard]] virtual std::set<packet::Link> links() const = 0;
  [[nodiscard]] virtual bool may_add_links() const = 0;
};

/// The most bytes that recognising a format takes.
inline constexpr std::size_t file_header_bytes = 24;

struct FileStart {
  std::shared_ptr<const Format> format;
  std::size_t first_record = 0;
};

/// These return nothing for a file of another kind, and no format if `start` ends before the first record.
std::optional<FileStart> recognise_pcap(std::span<const u8> start);
std::optional<FileStart> recognise_pcapng(std::span<const u8> start);

/// Reads an integer that may be in the other byte order.
template <class T>
T load(const u8* bytes, bool swapped) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  if (!swapped) return value;
  if constexpr (sizeof(T) == 2) return __builtin_bswap16(value);
  if constexpr (sizeof(T) == 4) return __builtin_bswap32(value);
  if constexpr (sizeof(T) == 8) return __builtin_bswap64(value);
}

}  // namespace wiremill::capture
