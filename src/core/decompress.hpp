#pragma once

#include <memory>

#include "core/byte_source.hpp"

namespace wiremill {

/// Decompresses a source that starts like gzip, zstd, xz, bzip2 or lz4, and returns any other unchanged.
/// Streams may be concatenated. On damage, read() delivers what came before it and then throws FormatError.
std::unique_ptr<ByteSource> decompressed(std::unique_ptr<ByteSource> source);

}  // namespace wiremill
