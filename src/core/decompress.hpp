#pragma once

#include <memory>
#include <string_view>

#include "core/byte_source.hpp"

namespace wiremill {

/// For the end of a message: a decompressor notices a flipped bit late, and writes nonsense until then.
inline constexpr const char* earlier_bytes_in_doubt = "; what was decompressed before may be wrong too";

/// "gzip", "zstd", "xz", "bzip2", "lz4", or nothing.
std::string_view compression_name(std::span<const u8> start);

/// Decompresses a source that starts like gzip, zstd, xz, bzip2 or lz4, and returns any other unchanged.
/// Streams may be concatenated. On damage, read() delivers what came before it and then throws FormatError.
std::unique_ptr<ByteSource> decompressed(std::unique_ptr<ByteSource> source);

}  // namespace wiremill
