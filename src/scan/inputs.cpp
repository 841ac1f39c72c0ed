#include "scan/inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "capture/format.hpp"
#include "core/decompress.hpp"
#include "wiremill/error.hpp"

namespace wiremill::scanning {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view standard_input = "standard input";

struct Folder {
  enum class Kind : u8 { file, folder, other };

  static Kind kind_of(const fs::directory_entry& entry) {
    std::error_code unknown;  // Opening it will give the reason.
    if (entry.is_directory(unknown)) return entry.is_symlink(unknown) ? Kind::other : Kind::folder;
    return entry.is_other(unknown) ? Kind::other : Kind::file;
  }

  void list() {
    for (fs::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
      entries.emplace_back(entry->path(), kind_of(*entry));
    }
    std::ranges::sort(entries);
    for (const auto& [name, kind] : entries) {
      if (kind == Kind::folder) folders.push_back({.path = name});
    }
  }

  /// A path object is slow to copy and to compare.
  std::string path;
  std::error_code error;
  std::vector<std::pair<std::string, Kind>> entries;
  std::vector<Folder> folders;
};

class Lister {
 public:
  Lister(ThreadPool& pool, const std::stop_token& stop, CaptureReport& report)
      : pool_(pool), stop_(stop), report_(report) {}

  void add(std::span<const std::byte> bytes) {
    inputs.push_back({.name = fmt::format("<bytes {}>", buffers_++), .source = open_memory(bytes)});
  }

  static void add(const LiveInput& /*input*/) { throw UsageError("an interface cannot be scanned"); }

  void add(const fs::path& path) {
    std::error_code error;
    if (path == "-") {
      inputs.push_back({.name = std::string(standard_input), .source = open_path(path, stop_)});
    } else if (fs::is_directory(path, error)) {
      add_tree(path);
    } else {
      inputs.push_back({.name = path});
    }
    if (error == std::errc::no_such_file_or_directory) ++missing;
  }

  void note_what_was_left() const {
    if (left_.empty()) return;
    report_.notes.push_back("not scanned, as a link to a folder, a pipe, a socket or a device: " +
                            first_of(left_.front(), left_.size()));
  }

  std::vector<Input> inputs;
  std::size_t missing = 0;

 private:
  /// The folders of each depth are listed at once.
  void add_tree(const fs::path& path) {
    Folder root{.path = path};
    for (std::vector<Folder*> level{&root}; !level.empty();) {
      pool_.for_each(level.size(), [&](std::size_t index, unsigned) {
        if (stop_.stop_requested()) throw Cancelled();
        level[index]->list();
      });
      for (Folder* const listed : std::exchange(level, {})) {
        for (Folder& folder : listed->folders) level.push_back(&folder);
      }
    }
    add_listed(root);
  }

  // Links to folders are not followed, and the system limits a path's depth.
  // NOLINTNEXTLINE(misc-no-recursion)
  void add_listed(Folder& folder) {
    if (folder.error)
      report_.damage.push_back({.path = folder.path, .reason = "cannot list: " + folder.error.message()});
    for (auto below = folder.folders.begin(); auto& [path, kind] : folder.entries) {
      switch (kind) {
        case Folder::Kind::file: inputs.push_back({.name = std::move(path)}); break;
        case Folder::Kind::folder: add_listed(*below++); break;
        case Folder::Kind::other: left_.push_back(std::move(path)); break;
      }
    }
  }

  ThreadPool& pool_;
  const std::stop_token& stop_;
  CaptureReport& report_;
  std::vector<std::string> left_;
  std::size_t buffers_ = 0;
};

using Header = std::array<u8, capture::file_header_bytes>;

bool starts_capture(const Header& header) {
  return capture::recognise_pcap(header) || capture::recognise_pcapng(header);
}

/// It works on a copy of the first bytes, because a pipe must keep them if they are no capture.
void probe_compressed(Input& input) {
  constexpr u64 longest_first_block = 5 << 20;  // lz4's.
  constexpr u64 usual_first_block = 256 << 10;
  for (const u64 bytes : {usual_first_block, longest_first_block}) {
    std::vector<u8> start(smaller(bytes, input.size.value_or(bytes)));
    start.resize(input.source->peek(start));
    try {
      Header header{};
      input.is_capture =
          decompressed(open_memory(std::as_bytes(std::span(start))))->peek(header) == header.size() &&
          starts_capture(header);
      return;
    } catch (const FormatError&) {
      if (start.size() < bytes) break;
    }
  }
  input.is_broken_archive = true;
}

/// Files are closed again, since there may be more of them than can be open.
void open_and_probe(Input& input, bool finds_captures, const std::stop_token& stop) {
  const bool is_named = !input.source;
  if (is_named) input.source = open_path(input.name, stop);
  const RandomAccess* const file = input.source->random_access();
  if (file == nullptr) {
    input.awaits_probe = finds_captures;
    return;
  }
  if (std::array<u8, 1> first{}; file->size() != 0 || input.source->peek(first) == 0)
    input.size = file->size();
  if (finds_captures) probe(input);
  if (is_named) input.source.reset();
}

}  // namespace

std::optional<u64> total_size(std::span<const Input> inputs) {
  u64 total = 0;
  for (const Input& input : inputs) {
    if (!input.size) return std::nullopt;
    total += *input.size;
  }
  return total;
}

std::string first_of(const std::string& first, std::size_t count) {
  return count == 1 ? first : fmt::format("{} and {} more", first, count - 1);
}

void probe(Input& input) {
  input.awaits_probe = false;
  Header header{};
  if (input.source->peek(header) != header.size()) return;
  input.is_capture = starts_capture(header);
  if (!compression_name(header).empty()) probe_compressed(input);
}

std::vector<Input> list_inputs(ThreadPool& pool, const std::vector<CaptureInput>& named, bool finds_captures,
                               const std::stop_token& stop, CaptureReport& report) {
  if (named.empty()) throw UsageError("there is nothing to scan");
  Lister lister(pool, stop, report);
  for (const CaptureInput& input : named) std::visit([&](const auto& item) { lister.add(item); }, input);
  if (lister.missing == named.size()) throw IoError(lister.inputs.front().name + ": cannot open", ENOENT);
  if (std::ranges::count(lister.inputs, standard_input, &Input::name) > 1)
    throw UsageError("standard input can be read only once");
  lister.note_what_was_left();

  std::vector<std::string> failures(lister.inputs.size());
  const auto attempt = [&](std::size_t index, const auto& work) {
    if (stop.stop_requested()) throw Cancelled();
    try {
      work(lister.inputs[index]);
    } catch (const IoError& error) {
      failures[index] = error.what();
    }
  };
  pool.for_each(failures.size(), [&](std::size_t index, unsigned) {
    attempt(index, [&](Input& input) { open_and_probe(input, finds_captures, stop); });
  });
  const auto first_pipe = std::ranges::find_if(lister.inputs, &Input::awaits_probe);
  if (first_pipe != lister.inputs.end()) attempt(first_pipe - lister.inputs.begin(), probe);
  std::vector<Input> inputs;
  for (std::size_t index = 0; Input& input : lister.inputs) {
    if (std::string& failure = failures[index++]; failure.empty()) {
      report.paths.push_back(input.name);
      inputs.push_back(std::move(input));
    } else {
      report.damage.push_back({.path = input.name, .reason = std::move(failure)});
    }
  }
  return inputs;
}

}  // namespace wiremill::scanning
