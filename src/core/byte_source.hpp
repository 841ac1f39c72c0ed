#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "core/descriptor.hpp"
#include "core/portable.hpp"

namespace wiremill {

/// Bytes that any thread can read at any offset.
class RandomAccess {
 public:
  virtual ~RandomAccess() = default;
  /// The size when the source was opened.
  [[nodiscard]] virtual u64 size() const = 0;
  /// Fills `into`, or reads less at the end. Throws IoError.
  [[nodiscard]] virtual std::size_t read_at(u64 offset, std::span<u8> into) const = 0;
};

/// Bytes that are read in order.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  /// Reads at least one byte, or none at the end. Throws IoError, FormatError or Cancelled.
  virtual std::size_t read(std::span<u8> into) = 0;

  /// How far into the stored input the reading has come.
  [[nodiscard]] virtual u64 stored_position() const = 0;

  /// The same bytes, if they can be read out of order.
  [[nodiscard]] virtual const RandomAccess* random_access() const { return nullptr; }

  /// Moves the place that read() continues from. Only for a source with random access.
  virtual void seek(u64 /*offset*/) {}

  /// Copies the first bytes without consuming them, and says how many there are. Call it before read().
  virtual std::size_t peek(std::span<u8> into) = 0;
};

/// Opens a file, a pipe, or "-" for standard input. Waiting on a pipe ends when `stop` is requested.
std::unique_ptr<ByteSource> open_path(const std::filesystem::path& path, std::stop_token stop);

std::unique_ptr<ByteSource> open_descriptor(Descriptor file, std::stop_token stop);

std::unique_ptr<ByteSource> open_memory(std::span<const std::byte> bytes);

/// All of a file that is parsed in memory. Throws IoError, or FormatError beyond 4 GiB; both name the file.
std::string read_file(const std::filesystem::path& path);

/// A source that only has to produce its bytes in order.
class SequentialSource : public ByteSource {
 public:
  std::size_t read(std::span<u8> into) final;
  std::size_t peek(std::span<u8> into) final;

 private:
  virtual std::size_t produce(std::span<u8> into) = 0;

  std::vector<u8> peeked_;
};

}  // namespace wiremill
