// The members of one archive.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "signature/content.hpp"

namespace wiremill::signature {

enum class Packing : u8 { none, zip, tar, gzip, bzip2, xz, zstd, lz4, seven_zip, rar, cab };

/// By a file's first bytes, or by a zip's directory at its end. Throws as Content::read does.
Packing packing_of(const Content& content);

class Archive {
 public:
  virtual ~Archive() = default;

  /// Goes to the next member, and gives its name, or nothing at the end. Throws FormatError or IoError for a
  /// damaged place; the next call goes on behind it.
  virtual std::optional<std::string> next() = 0;

  /// Reads at least one byte of that member, or none at its end. Throws FormatError or IoError.
  virtual std::size_t read(std::span<u8> into) = 0;
};

/// A compressed file has one member, which is named after it. Throws FormatError for a packing that is only
/// recognised.
std::unique_ptr<Archive> open_archive(const Content& content, Packing packing, std::string_view name);

}  // namespace wiremill::signature
