#include "signature/archive.hpp"

#include <array>
#include <utility>

#include "core/decompress.hpp"
#include "signature/tar.hpp"
#include "signature/zip.hpp"
#include "wiremill/error.hpp"

namespace wiremill::signature {
namespace {

using namespace std::string_view_literals;

class Compressed final : public Archive {
 public:
  Compressed(const Content& content, std::string_view name)
      : source_(decompressed(content.open(0, content.size()))) {
    const std::filesystem::path path(name.substr(name.find_last_of("/!") + 1));
    name_ = path.stem().string() + (path.extension() == ".tgz" ? ".tar" : "");
  }

  std::optional<std::string> next() override { return std::exchange(name_, std::nullopt); }
  std::size_t read(std::span<u8> into) override { return source_->read(into); }

 private:
  std::unique_ptr<ByteSource> source_;
  std::optional<std::string> name_;
};

}  // namespace

Packing packing_of(const Content& content) {
  std::vector<u8> buffer;
  const Bytes head = content.get(0, 512, buffer);
  constexpr std::array<std::pair<std::string_view, Packing>, 6> magics{
      {{"PK\3\4", Packing::zip},
       {"PK00PK\3\4", Packing::zip},
       {"PK\7\bPK\3\4", Packing::zip},
       {"7z\xbc\xaf\x27\x1c", Packing::seven_zip},
       {"Rar!\x1a\7", Packing::rar},
       {"MSCF\0\0\0\0"sv, Packing::cab}}};
  constexpr std::array<std::pair<std::string_view, Packing>, 5> codecs{{{"gzip", Packing::gzip},
                                                                        {"bzip2", Packing::bzip2},
                                                                        {"xz", Packing::xz},
                                                                        {"zstd", Packing::zstd},
                                                                        {"lz4", Packing::lz4}}};
  // First, because a tar starts with a name, which may be anything.
  if (is_tar(head)) return Packing::tar;
  for (const auto& [magic, packing] : magics) {
    if (as_text(head).starts_with(magic)) return packing;
  }
  // Text can start with bzip2's three letters, but hardly goes on with those of a block.
  if (as_text(head).starts_with("BZh") && as_text(head).find("1AY&SY") != 4) return Packing::none;
  for (const std::string_view name = compression_name(head); const auto& [codec, packing] : codecs) {
    if (name == codec) return packing;
  }
  return ends_with_zip(content) ? Packing::zip : Packing::none;
}

std::unique_ptr<Archive> open_archive(const Content& content, Packing packing, std::string_view name) {
  switch (packing) {
    case Packing::zip: return open_zip(content);
    case Packing::tar: return open_tar(content);
    case Packing::seven_zip:
    case Packing::rar:
    case Packing::cab: throw FormatError("7z, RAR and CAB archives are not unpacked");
    default: return std::make_unique<Compressed>(content, name);
  }
}

}  // namespace wiremill::signature
