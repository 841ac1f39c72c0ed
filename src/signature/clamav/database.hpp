#pragma once

#include <atomic>
#include <map>

#include "signature/clamav/digests.hpp"
#include "signature/clamav/files.hpp"
#include "signature/clamav/verdict.hpp"

namespace wiremill::signature::clamav {

/// ClamAV's signatures. Safe on any thread.
class Database {
 public:
  /// Adds its atoms to an empty list, and counts what it skips. Throws FormatError.
  Database(ThreadPool& pool, std::vector<DatabaseFile> files, AtomList& atoms,
           std::map<std::string, u64>& skipped);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  [[nodiscard]] u64 size() const { return lines_.size() + file_digests_.size() + section_digests_.size(); }

  /// Adds findings by name, each once.
  void judge(Trial& trial) const;

 private:
  /// Few signatures ever have a hit, so each is kept as its line until it does.
  struct Line {
    std::string_view text;
    Body::Format format;
    u32 first_atom;
  };

  class Chunk;

  [[nodiscard]] const Body& body_of(std::size_t line) const;
  [[nodiscard]] bool is_allowed(Trial& trial) const;

  std::vector<DatabaseFile> files_;
  std::vector<Line> lines_;
  mutable std::vector<std::atomic<const Body*>> bodies_;
  u32 end_atom_ = 0;
  /// The lines that may hold without a hit.
  std::vector<u32> always_;
  std::vector<Digest> file_digests_;
  std::vector<Digest> section_digests_;
  std::vector<Digest> allowed_;
};

}  // namespace wiremill::signature::clamav
