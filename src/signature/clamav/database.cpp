#include "signature/clamav/database.hpp"

#include <algorithm>
#include <unordered_map>

#include "core/parallel_sort.hpp"
#include "signature/clamav/fields.hpp"

namespace wiremill::signature::clamav {
namespace {

/// Calls visit(line) for each that is neither blank nor a comment.
template <class Visit>
void for_each_line(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(smaller(line.size() + 1, text.size()));
    line = trimmed(without_byte_order_mark(line));
    if (!line.empty() && !line.starts_with('#')) visit(line);
  }
}

/// Signatures that are switched off: by name, each with the MD5 of its line or with nothing.
class IgnoreList {
 public:
  explicit IgnoreList(std::span<const DatabaseFile> files) {
    for (const DatabaseFile& file : files) {
      if (file.kind != Kind::ignored) continue;
      for_each_line(file.text, [&](std::string_view line) {
        // The old form is "database:line:name".
        const std::vector<std::string_view> fields = split(line, ':');
        names_.emplace(fields[fields.size() == 3 ? 2 : 0], fields.size() == 2 ? lower_case(fields[1]) : "");
      });
    }
  }

  void refuse(std::string_view name, std::string_view line) const {
    for (auto [entry, end] = names_.equal_range(name); entry != end; ++entry) {
      if (entry->second.empty() || entry->second == digest_of(Algorithm::md5, line))
        throw Skipped("on_ignore_list");
    }
  }

 private:
  std::unordered_multimap<std::string_view, std::string> names_;
};

}  // namespace

/// Whole lines of one file, which one thread parses.
class Database::Chunk {
 public:
  Chunk(const DatabaseFile& file, std::string_view text) : file(&file), text_(text) {}

  void parse(const IgnoreList& ignored) {
    for_each_line(text_, [&](std::string_view line) {
      if (!failure.empty()) return;
      try {
        parse_line(line, ignored);
      } catch (const Skipped& skip) {
        ++skipped[skip.reason];
      } catch (const FormatError& error) {
        failure = fmt::format("{}:{}: {}", file->name, std::count(file->text.data(), line.begin(), '\n') + 1,
                              error.what());
      }
    });
  }

  const DatabaseFile* file;
  std::vector<Line> lines;
  std::vector<u32> always;
  std::vector<Digest> digests;
  AtomList atoms;
  std::map<const char*, u64> skipped;
  std::string failure;

 private:
  void parse_line(std::string_view line, const IgnoreList& ignored) {
    if (file->kind == Kind::skipped_lines) {
      ++skipped[file->reason];
    } else if (file->kind > Kind::ldb) {
      const Digest digest = Digest::parse(line, file->kind == Kind::section_digests);
      ignored.refuse({digest.name, digest.name_size}, line);
      digests.push_back(digest);
    } else {
      static_assert(static_cast<Body::Format>(Kind::ndb) == Body::Format::ndb &&
                    static_cast<Body::Format>(Kind::ldb) == Body::Format::ldb);
      const auto format = static_cast<Body::Format>(file->kind);
      ignored.refuse(line.substr(0, line.find_first_of(format == Body::Format::db ? "=" : ":;")), line);
      const Body body(line, format);
      if (body.needs_no_hit()) always.push_back(static_cast<u32>(lines.size()));
      lines.push_back({.text = line, .format = format, .first_atom = atoms.size()});
      body.add_atoms(atoms);
    }
  }

  std::string_view text_;
};

Database::Database(ThreadPool& pool, std::vector<DatabaseFile> files, AtomList& atoms,
                   std::map<std::string, u64>& skipped)
    : files_(std::move(files)) {
  constexpr std::size_t chunk_bytes = 1 << 20;
  std::vector<Chunk> chunks;
  for (DatabaseFile& file : files_) {
    if (file.text.find('\n') == std::string::npos) std::ranges::replace(file.text, '\r', '\n');
    if (starts_as_utf16(file.text)) throw FormatError(file.name + ": it is UTF-16; save it as UTF-8");
    if (file.kind == Kind::skipped_file) ++skipped[file.reason];
    if (file.kind == Kind::skipped_file || file.kind == Kind::ignored) continue;
    for (std::string_view rest = file.text; !rest.empty();) {
      const std::size_t size = smaller(rest.find('\n', chunk_bytes), rest.size());
      chunks.emplace_back(file, rest.substr(0, size));
      rest.remove_prefix(size);
    }
  }
  const IgnoreList ignored(files_);
  pool.for_each(chunks.size(), [&](std::size_t index, unsigned) { chunks[index].parse(ignored); });

  std::map<Kind, std::vector<std::span<Digest>>> digests;
  std::vector<AtomList*> lists;
  for (Chunk& chunk : chunks) {
    if (!chunk.failure.empty()) throw FormatError(chunk.failure);
    for (const u32 line : chunk.always) always_.push_back(static_cast<u32>(lines_.size()) + line);
    for (const Line& line : chunk.lines) lines_.emplace_back(line).first_atom += end_atom_;
    end_atom_ += chunk.atoms.size();
    lists.push_back(&chunk.atoms);
    digests[chunk.file->kind].emplace_back(chunk.digests);
    for (const auto& [reason, count] : chunk.skipped) skipped[reason] += count;
  }
  atoms.append(lists);
  bodies_ = std::vector<std::atomic<const Body*>>(lines_.size());
  parallel_sort(pool, digests[Kind::file_digests], file_digests_);
  parallel_sort(pool, digests[Kind::section_digests], section_digests_);
  parallel_sort(pool, digests[Kind::allowed], allowed_);
}

Database::~Database() {
  for (const std::atomic<const Body*>& body : bodies_) delete body.load(std::memory_order_relaxed);
}

const Body& Database::body_of(std::size_t line) const {
  const Body* known = bodies_[line];
  if (known != nullptr) return *known;
  auto made = std::make_unique<const Body>(lines_[line].text, lines_[line].format);
  return bodies_[line].compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

/// An allowed archive covers its members.
bool Database::is_allowed(Trial& trial) const {
  bool is_listed = false;
  for (const Subject* subject = &trial.subject; subject != nullptr && !is_listed;
       subject = subject->parent.get()) {
    View view = trial.view.of(subject->content);
    look_up(allowed_, view, 0, view.size(), [&](std::string_view) { is_listed = true; });
  }
  return is_listed;
}

void Database::judge(Trial& trial) const {
  std::vector<std::string_view> names;
  TypedFile file(trial);
  const auto test = [&](std::size_t line) {
    const u32 first_atom = lines_[line].first_atom;
    const u32 end_atom = line + 1 < lines_.size() ? lines_[line + 1].first_atom : end_atom_;
    const Body& body = body_of(line);
    trial.attempt([&] {
      if (holds(body, hits_of(trial.hits, first_atom, end_atom), first_atom, file))
        names.push_back(body.name);
    });
    return end_atom;
  };
  for (const u32 line : always_) test(line);
  for (std::span<const AtomHits> hits = hits_of(trial.hits, 0, end_atom_); !hits.empty();) {
    const auto after = std::ranges::upper_bound(lines_, hits.front().atom, {}, &Line::first_atom);
    hits = hits_of(hits, test(after - lines_.begin() - 1), end_atom_);
  }

  const auto add = [&](std::string_view name) { names.push_back(name); };
  trial.attempt([&] {
    look_up(file_digests_, trial.view, 0, trial.view.size(), add);
    if (!section_digests_.empty() && file.target() == Target::pe && file.program() != nullptr) {
      for (const auto [at, size] : file.program()->sections) {
        if (size != 0) look_up(section_digests_, trial.view, at, size, add);
      }
    }
    if (!names.empty() && is_allowed(trial)) names.clear();
  });
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  for (const std::string_view name : names) trial.findings.push_back({.name = name});
}

}  // namespace wiremill::signature::clamav
