// From inputs to batches of subjects, with archives unpacked.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "scan/inputs.hpp"
#include "scan/search.hpp"
#include "signature/subject.hpp"
#include "wiremill/signature.hpp"

namespace wiremill::signature {

/// Sizes that no result depends on. Tests shrink them.
struct Limits {
  scanning::Limits search;
  /// A larger file is read by those who need it.
  std::size_t most_file_bytes_in_memory = 2 << 20;
  /// A larger member, or pipe, goes to a temporary file.
  std::size_t most_member_bytes_in_memory = 32 << 20;
  std::size_t batch_memory = 64 << 20;
  /// Of one atom in one file, and again for each 4 MiB of it.
  u32 listed_hits = 4096;
};

/// Why subjects were not scanned whole. Safe on any thread.
class Omissions {
 public:
  explicit Omissions(std::span<const scanning::Input> inputs) : inputs_(inputs) {}

  /// A subject keeps its first reason.
  void add(const Subject& subject, std::string_view reason);
  void report(std::vector<Damage>& damage) const;

 private:
  std::span<const scanning::Input> inputs_;
  std::mutex mutex_;
  std::map<std::pair<u32, u64>, Damage> damage_;
};

/// An item's `input` is the place of its subject in the batch.
class Batch final : public scanning::Round {
 public:
  Batch(Omissions& omissions, std::atomic<u64>& bytes_read)
      : omissions_(omissions), bytes_read_(bytes_read) {}

  void read(u64 at, std::span<u8> into) const override;

  std::vector<std::shared_ptr<const Subject>> subjects;
  /// No later batch has a subject of an input before this one.
  u32 first_open_input = 0;

 private:
  Omissions& omissions_;
  std::atomic<u64>& bytes_read_;
};

class Batcher {
 public:
  Batcher(Resources& resources, std::span<scanning::Input> inputs, const FindingOptions& options,
          const Limits& limits, Omissions& omissions, std::stop_token stop);

  /// Null at the end. Batches must not outlive this object.
  std::shared_ptr<Batch> next();

  /// Of the inputs as they are stored. Safe on any thread.
  [[nodiscard]] u64 bytes_read() const { return bytes_read_; }

 private:
  /// One thread's place in the input that it is unpacking.
  struct Lane {
    struct Level {
      std::shared_ptr<const Subject> subject;
      std::unique_ptr<Archive> archive;
    };

    scanning::Arena arena;
    Spool spool;
    std::vector<u8> buffer;
    /// The open archives, from the outermost on.
    std::vector<Level> levels;
    u64 subjects = 0;
    u64 bytes_allowed = 0;
    u64 bytes_unpacked = 0;
  };

  /// Null once there are no more inputs.
  std::shared_ptr<Subject> next_subject(Lane& lane);
  std::shared_ptr<Subject> open_input(Lane& lane, u32 input);
  std::shared_ptr<Subject> next_member(Lane& lane);
  template <class Source>
  void gather(Lane& lane, Subject& subject, Source& source, u64 most_bytes);
  void open_if_archive(Lane& lane, const std::shared_ptr<Subject>& subject);

  Resources& resources_;
  std::span<scanning::Input> inputs_;
  FindingOptions options_;
  Limits limits_;
  Omissions& omissions_;
  std::stop_token stop_;
  std::vector<Lane> lanes_;
  std::atomic<u64> next_input_ = 0;
  std::atomic<u64> bytes_read_ = 0;
};

}  // namespace wiremill::signature
