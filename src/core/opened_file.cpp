#include "core/opened_file.hpp"

#include <utility>

#include "core/decompress.hpp"
#include "core/text.hpp"
#include "wiremill/error.hpp"

namespace wiremill {
namespace {

/// It ends with a short first line, after which a pipe may be silent for long. Only pcapng has a line end in
/// its signature, which starts with "\n\r".
std::vector<u8> first_bytes(ByteSource& source) {
  constexpr std::size_t most = 24;
  std::vector<u8> start;
  for (std::size_t size = 1; size <= most; ++size) {
    start.resize(size);
    start.resize(source.peek(start));
    if (start.size() < size) break;
    if (size > 1 && start.back() == '\n' && (start[0] != '\n' || start[1] != '\r')) break;
  }
  return start;
}

}  // namespace

OpenedFile::OpenedFile(const std::filesystem::path& path, const std::stop_token& cancel)
    : name(name_of_path(path)), ending(ending_of(path)), stop(std::make_unique<LinkedStop>(cancel)) {
  try {
    source = open_path(path, stop->token());
    is_pipe = source->random_access() == nullptr;
    start = first_bytes(*source);
    if (compression_name(start).empty()) return;
    source = decompressed(std::move(source));
    start = first_bytes(*source);
  } catch (const Error&) {
    rethrow_named();
  }
}

void OpenedFile::rethrow_named() const {
  try {
    throw;
  } catch (const IoError& error) {
    throw IoError(name + ": cannot read", error.number());
  } catch (const FormatError& error) {
    throw FormatError(name + ": " + error.what());
  }
}

std::string name_of_path(const std::filesystem::path& path) {
  return path == "-" ? "standard input" : path.string();
}

std::string ending_of(const std::filesystem::path& path) { return lower_case(path.extension().string()); }

}  // namespace wiremill
