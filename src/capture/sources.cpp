#include "capture/sources.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <exception>
#include <set>
#include <utility>

#include "core/text.hpp"
#include "packet/link.hpp"

namespace wiremill {

std::string Damage::message() const {
  if (!offset) return fmt::format("{}: {}", path, reason);
  return fmt::format("{}: damaged at byte offset {}: {}", path, *offset, reason);
}

namespace capture {
namespace {

namespace fs = std::filesystem;

class Lister {
 public:
  explicit Lister(CaptureReport& report) : report_(report) {}

  void add(std::span<const std::byte> bytes) {
    sources.push_back({.input = bytes, .name = "<bytes>", .size = bytes.size()});
  }

  static void add(const LiveInput& /*input*/) { throw UsageError("an interface must be the only input"); }

  void add(const fs::path& path) {
    struct stat status{};
    if ((path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status)) != 0) {
      const int number = errno;
      throw IoError(path.string() + ": cannot open", number);
    }
    visit(path, status, false);
  }

  std::vector<Source> sources;

 private:
  // NOLINTNEXTLINE(misc-no-recursion): no folder is entered twice, and the system limits a path's depth.
  void visit(const fs::path& path, const struct stat& status, bool in_folder) {
    if (!seen_.emplace(status.st_dev, status.st_ino).second) return;
    if (!S_ISDIR(status.st_mode)) {
      if (in_folder && !S_ISREG(status.st_mode)) return;
      Source source{.input = path,
                    .name = path == "-" ? "standard input" : path.string(),
                    .found_in_folder = in_folder};
      if (S_ISREG(status.st_mode)) source.size = status.st_size;
      sources.push_back(std::move(source));
      return;
    }
    std::error_code error;
    std::set<fs::path> entries;
    for (fs::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
      if (!entry->path().filename().string().starts_with('.')) entries.insert(entry->path());
    }
    if (error && !in_folder) throw IoError(path.string() + ": cannot open", error.value());
    if (error) report_.damage.push_back({.path = path, .reason = error.message()});
    for (const fs::path& entry : entries) {
      if (struct stat inner{}; stat(entry.c_str(), &inner) == 0) {
        visit(entry, inner, true);
      } else {
        const int number = errno;
        report_.damage.push_back({.path = entry, .reason = IoError("cannot open", number).what()});
      }
    }
  }

  CaptureReport& report_;
  std::set<std::pair<dev_t, ino_t>> seen_;
};

bool is_named_like_a_capture(const std::string& path) {
  fs::path name = lower_case(fs::path(path).filename().string());
  for (const char* packed : {".gz", ".zst", ".xz", ".bz2", ".lz4"}) {
    if (name.extension() == packed) name.replace_extension();
  }
  const std::string ending = name.extension();
  return ending.starts_with(".pcap") || ending.starts_with(".cap");
}

/// Reports why a file is left out, or throws if it cannot be left out.
void report_failure(const Source& source, const std::exception_ptr& failure, CaptureReport& report) {
  try {
    std::rethrow_exception(failure);
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    const bool cut = dynamic_cast<const CutAtStart*>(&error) != nullptr;
    if (!source.found_in_folder && !cut) rethrow_named(source);
    const bool other_kind = cut || dynamic_cast<const NotACapture*>(&error) != nullptr;
    if (source.found_in_folder && other_kind && !is_named_like_a_capture(source.name)) {
      report.notes.push_back(fmt::format("{}: ignored: {}", source.name, error.what()));
    } else {
      report.damage.push_back({.path = source.name, .reason = error.what()});
    }
  }
}

}  // namespace

void Source::open(std::size_t block_bytes, const std::stop_token& stop) {
  const auto* path = std::get_if<fs::path>(&input);
  if (!opened)
    opened =
        path != nullptr ? open_path(*path, stop) : open_memory(std::get<std::span<const std::byte>>(input));
  cursor = std::make_unique<FileCursor>(std::move(opened), block_bytes);
  due = cursor->due();
  if (cursor->is_plain_file() && size) {
    const auto frames = cursor->frames();
    const u64 sampled_bytes = frames.empty() ? 1 : frames.back().offset + frames.back().captured_bytes;
    expected_records = *size * frames.size() / sampled_bytes;
  }
}

void Source::require_supported_link() const {
  const std::set<packet::Link> links = cursor->position().format->links();
  if (!links.empty() && std::ranges::none_of(links, packet::is_supported)) {
    throw FormatError(fmt::format("link type {} is not supported", static_cast<int>(*links.begin())));
  }
}

void rethrow_named(const Source& source) {
  try {
    throw;
  } catch (const IoError& error) {
    throw IoError(source.name + ": cannot read", error.number());
  } catch (const FormatError& error) {
    throw FormatError(source.name + ": " + error.what());
  }
}

std::vector<Source> list_sources(const std::vector<CaptureInput>& inputs, CaptureReport& report) {
  if (inputs.empty()) throw UsageError("no capture was given");
  Lister lister(report);
  // Folders come last, so that a file which is also named counts as named.
  for (const bool folders : {false, true}) {
    for (const CaptureInput& input : inputs) {
      std::error_code ignored;
      const auto* path = std::get_if<fs::path>(&input);
      if (folders == (path != nullptr && fs::is_directory(*path, ignored)))
        std::visit([&](const auto& item) { lister.add(item); }, input);
    }
  }
  std::ranges::stable_sort(lister.sources, {}, &Source::name);
  return std::move(lister.sources);
}

void probe_sources(std::vector<Source>& sources, ThreadPool& pool, std::size_t block_bytes,
                   const std::stop_token& stop, CaptureReport& report) {
  constexpr std::size_t probe_bytes = 4096;
  std::vector<std::exception_ptr> failures(sources.size());
  pool.for_each(sources.size(), [&](std::size_t index, unsigned) {
    Source& source = sources[index];
    // The others are opened again when their time comes, so that any number of files can be read.
    const bool stays_open = sources.size() == 1 || !source.size || source.name == "standard input";
    try {
      source.open(stays_open ? block_bytes : probe_bytes, stop);
      if (!source.cursor->position().format->may_add_links()) source.require_supported_link();
    } catch (...) {
      failures[index] = std::current_exception();
    }
    if (!stays_open) source.cursor.reset();
  });

  std::vector<Source> captures;
  for (std::size_t index = 0; index < sources.size(); ++index) {
    if (failures[index]) {
      report_failure(sources[index], failures[index], report);
    } else {
      report.paths.push_back(sources[index].name);
      captures.push_back(std::move(sources[index]));
    }
  }
  if (captures.empty()) {
    throw FormatError(report.damage.empty() ? "the folder holds no capture"
                                            : report.damage.front().message());
  }
  sources = std::move(captures);
}

}  // namespace capture
}  // namespace wiremill
