#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "names/assembler.hpp"

namespace wiremill::names {

/// Finds the names in a stream's packets, on the host. What it finds does not depend on how the stream is cut
/// into parts.
class Scanner {
 public:
  /// `options` must be the flow engine's.
  Scanner(const packet::DecodeOptions& options, u64 seed) : options_(options), seed_(seed) {}

  /// Called on several threads at once, for every part, in any order.
  void scan(const capture::Part& part);

  /// The parts that have findings before this record and after the one of the last call. Every part before it
  /// must have been scanned.
  FindingParts take_before(u64 record);

 private:
  void follow_ready_notes();

  packet::DecodeOptions options_;
  u64 seed_;

  std::mutex queue_mutex_;
  std::map<u64, std::unique_ptr<Notes>> waiting_;
  std::vector<std::unique_ptr<Notes>> spare_;

  std::mutex follow_mutex_;  ///< Guards the rest.
  u64 next_record_ = 0;
  Assembler assembler_;
  std::deque<std::shared_ptr<const Findings>> findings_;
};

}  // namespace wiremill::names
