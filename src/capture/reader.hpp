#pragma once

#include <atomic>
#include <optional>
#include <set>
#include <stop_token>
#include <utility>
#include <vector>

#include "capture/parallel_walk.hpp"
#include "capture/sources.hpp"
#include "capture/stream.hpp"

namespace wiremill::capture {

/// Reads captures as one stream of records. Each file keeps its own order, and files are merged by time.
/// Stretches where no other file overlaps are read on all threads; the stream is the same either way.
class Reader final : public Stream {
 public:
  /// `first` is the first input, if that is a path which is open already. Throws UsageError, IoError or
  /// FormatError.
  Reader(ThreadPool& pool, const std::vector<CaptureInput>& inputs, std::size_t batch_bytes,
         std::stop_token stop, std::unique_ptr<ByteSource> first = nullptr);

  /// Of one capture that is open already. Throws IoError or FormatError.
  Reader(ThreadPool& pool, std::unique_ptr<ByteSource> opened, const std::string& name, std::stop_token stop);

  bool read(u64 records, const PartConsumer& consume) override;

  /// As read(), but the goal is a number of bytes after decompression.
  bool read_bytes(u64 bytes, const PartConsumer& consume);

  [[nodiscard]] u64 records_read() const override { return records_; }
  [[nodiscard]] const CaptureReport& report() const override { return report_; }
  [[nodiscard]] u64 expected_plain_records() const override { return expected_plain_records_; }
  [[nodiscard]] bool all_plain() const override { return all_plain_; }
  [[nodiscard]] Progress progress() const override;

 private:
  /// When a source is due, and its index, which breaks ties.
  using Turn = std::pair<Nanoseconds, std::size_t>;

  struct Goal {
    u64 records = ~u64{0};
    u64 bytes = ~u64{0};
  };

  void prepare_sources();
  [[nodiscard]] bool has_reached(Goal goal) const {
    return records_ >= goal.records || delivered_bytes_ >= goal.bytes;
  }
  bool read_until(Goal goal, const PartConsumer& consume);
  bool open(Source& source);
  void take_turn(Source& source, Nanoseconds limit, Goal goal, const PartConsumer& consume);
  void copy_to_merged(FileCursor& cursor);
  void deliver(const u8* bytes, std::span<const Frame> frames, const PartConsumer& consume);
  void deliver_merged(const PartConsumer& consume);
  void close(Source& source);

  ThreadPool& pool_;
  std::size_t batch_bytes_;
  std::stop_token stop_;
  CaptureReport report_;
  std::vector<Source> sources_;
  std::set<Turn> turns_;
  ParallelWalk parallel_;
  std::vector<u8> merged_bytes_;
  std::vector<Frame> merged_frames_;
  u64 expected_plain_records_ = 0;
  bool all_plain_ = true;
  std::optional<u64> total_bytes_ = 0;
  u64 delivered_bytes_ = 0;
  std::atomic<u64> bytes_read_ = 0;
  std::atomic<u64> records_ = 0;
};

}  // namespace wiremill::capture
