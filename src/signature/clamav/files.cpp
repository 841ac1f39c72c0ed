#include "signature/clamav/files.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "signature/archive.hpp"
#include "signature/clamav/digests.hpp"
#include "signature/clamav/fields.hpp"
#include "signature/folder.hpp"

namespace wiremill::signature::clamav {
namespace {

namespace fs = std::filesystem;

struct Ending {
  /// Each between spaces.
  std::string_view names;
  Kind kind;
  const char* reason = nullptr;
};

constexpr std::array<Ending, 11> endings{{
    {.names = " .db ", .kind = Kind::db},
    {.names = " .ndb .sdb ", .kind = Kind::ndb},
    {.names = " .ldb ", .kind = Kind::ldb},
    {.names = " .hdb .hsb ", .kind = Kind::file_digests},
    {.names = " .mdb .msb ", .kind = Kind::section_digests},
    {.names = " .fp .sfp ", .kind = Kind::allowed},
    {.names = " .ign .ign2 ", .kind = Kind::ignored},
    {.names = " .ndu .ldu .hdu .hsu .mdu .msu ",
     .kind = Kind::skipped_lines,
     .reason = "unwanted_application"},
    {.names = " .imp .cdb .crb .idb .pdb .gdb .zmd .rmd ",
     .kind = Kind::skipped_lines,
     .reason = "other_database"},
    {.names = " .cbc ", .kind = Kind::skipped_file, .reason = "bytecode"},
    {.names = " .yar .yara ", .kind = Kind::skipped_file, .reason = "yara_file"},
}};

const Ending* ending_of(const fs::path& path) {
  const auto* const found =
      std::ranges::find_if(endings, [&](const Ending& ending) { return has_ending(path, ending.names); });
  return found != endings.end() ? found : nullptr;
}

bool is_container(const fs::path& path) { return has_ending(path, " .cvd .cld .cud "); }

std::string read_member(Archive& archive, std::size_t& room) {
  constexpr std::size_t step = 256 << 10;
  std::string text;
  for (std::size_t count = 1; count != 0; room -= count) {
    if (room < step) throw FormatError("it unpacks to more than 4 GiB");
    const std::size_t filled = text.size();
    text.resize(filled + step);
    count = archive.read({reinterpret_cast<u8*>(text.data()) + filled, step});
    text.resize(filled + count);
  }
  return text;
}

Bytes bytes_of(std::string_view text) { return {reinterpret_cast<const u8*>(text.data()), text.size()}; }

/// Its lines are "name:size:SHA-256".
void check_against(std::string_view manifest, const std::vector<DatabaseFile>& files) {
  for (const std::string_view line : split(manifest, '\n')) {
    const std::vector<std::string_view> fields = split(trimmed(line), ':');
    if (fields.size() != 3 || ending_of(fields[0]) == nullptr) continue;
    const auto file = std::ranges::find(files, fields[0], &DatabaseFile::name);
    if (file == files.end() || digest_of(Algorithm::sha256, file->text) != lower_case(fields[2]))
      throw FormatError(quoted(fields[0]) + " is missing, or differs from its checksum");
  }
}

std::vector<DatabaseFile> unpack(const fs::path& path) {
  constexpr std::size_t header_bytes = 512;
  std::size_t room = std::size_t{4} << 30;
  std::string tar = read_file(path);
  try {
    if (!tar.starts_with("ClamAV-VDB:") || tar.size() <= header_bytes)
      throw FormatError("it lacks ClamAV's header");
    tar.erase(0, header_bytes);
    if (packing_of({nullptr, bytes_of(tar)}) == Packing::gzip) {
      std::size_t own_room = room;
      tar = read_member(*open_archive({nullptr, bytes_of(tar)}, Packing::gzip, ""), own_room);
    }
    std::vector<DatabaseFile> files;
    const std::unique_ptr<Archive> archive = open_archive({nullptr, bytes_of(tar)}, Packing::tar, "");
    std::string manifest;
    while (const std::optional<std::string> name = archive->next()) {
      if (has_ending(*name, " .info ")) manifest = read_member(*archive, room);
      if (const Ending* const ending = ending_of(*name))
        files.push_back({.name = *name,
                         .kind = ending->kind,
                         .reason = ending->reason,
                         .text = read_member(*archive, room)});
    }
    check_against(manifest, files);
    for (DatabaseFile& file : files) file.name = path.string() + '!' + file.name;
    return files;
  } catch (const FormatError& error) {
    throw FormatError(path.string() + ": " + error.what());
  }
}

u64 version_of(const fs::path& container) {
  std::array<u8, 512> header{};
  const std::size_t size = open_path(container, {})->peek(header);
  const std::vector<std::string_view> fields = split(as_text(Bytes(header).first(size)), ':');
  return fields.size() > 2 ? parse_unsigned(fields[2]).value_or(0) : 0;
}

/// An update leaves daily.cld beside daily.cvd, and the older one holds signatures that were withdrawn.
bool is_outdated(const fs::path& path, const std::vector<fs::path>& neighbours) {
  if (path.extension() != ".cvd" && path.extension() != ".cld") return false;
  const fs::path twin = fs::path(path).replace_extension(path.extension() == ".cvd" ? ".cld" : ".cvd");
  return std::ranges::binary_search(neighbours, twin) &&
         std::pair(version_of(path), path) < std::pair(version_of(twin), twin);
}

}  // namespace

std::vector<DatabaseFile> read_databases(ThreadPool& pool, std::span<const fs::path> paths,
                                         std::vector<std::string>& paths_read) {
  const auto is_known = [](const fs::path& path) { return is_container(path) || ending_of(path) != nullptr; };
  std::vector<fs::path> named;
  for (const fs::path& path : paths) {
    const std::vector<fs::path> inside = files_of(path, false, is_known, "ClamAV database");
    if (!is_known(inside.front())) {
      throw UsageError(
          path.string() +
          ": a ClamAV database is known by its ending, such as .ndb, .ldb, .hdb, .hsb, .cvd or .cld");
    }
    std::ranges::copy_if(inside, std::back_inserter(named),
                         [&](const fs::path& file) { return !is_outdated(file, inside); });
  }
  std::vector<std::vector<DatabaseFile>> contents(named.size());
  pool.for_each(named.size(), [&](std::size_t index, unsigned) {
    const fs::path& path = named[index];
    if (const Ending* const ending = ending_of(path)) {
      contents[index].push_back(
          {.name = path, .kind = ending->kind, .reason = ending->reason, .text = read_file(path)});
    } else {
      contents[index] = unpack(path);
    }
  });
  paths_read.insert(paths_read.end(), named.begin(), named.end());
  std::vector<DatabaseFile> files;
  for (std::vector<DatabaseFile>& some : contents) std::ranges::move(some, std::back_inserter(files));
  return files;
}

}  // namespace wiremill::signature::clamav
