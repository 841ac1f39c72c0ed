#pragma once

#include <deque>
#include <exception>
#include <functional>

#include "signature/compiled.hpp"
#include "signature/hit_lists.hpp"

namespace wiremill::signature {

/// What stands behind a FindingReader. Each batch is filtered on the chosen device, and then judged on the
/// host while the next is filtered.
class Sweep {
 public:
  Sweep(Context context, Signatures signatures, const std::vector<CaptureInput>& inputs,
        const FindingOptions& options, const Limits& limits = {}, const std::stop_token& cancel = {});
  Sweep(const Sweep&) = delete;
  Sweep& operator=(const Sweep&) = delete;
  ~Sweep() { stop_.request_stop(); }

  [[nodiscard]] const Schema& schema() const { return *schema_; }
  std::optional<Table> next();
  [[nodiscard]] const FindingStats& stats() const { return stats_; }
  [[nodiscard]] Progress progress() const;
  [[nodiscard]] u64 rows_before_latest() const { return rows_before_latest_; }

 private:
  struct Verdict {
    std::string member;
    std::vector<RuleLabel> findings;
  };

  std::shared_ptr<const Batch> next_batch();
  void advance();
  void judge_oldest();
  [[nodiscard]] bool has_rows() const;
  Table take_rows();

  Context context_;
  Signatures signatures_;
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> on_cancel_;
  std::stop_token stopped_ = stop_.get_token();
  std::shared_ptr<const Schema> schema_;
  FindingStats stats_;
  std::vector<scanning::Input> inputs_;
  std::optional<u64> total_bytes_;
  Omissions omissions_;
  FileMemory file_memory_;
  Batcher batcher_;
  HitLists hits_;
  /// Made, and not judged yet.
  std::deque<std::shared_ptr<const Batch>> batches_;
  /// Absent if there are no atoms.
  std::optional<scanning::Pipeline> pipeline_;

  /// By input and subject. They wait here for the inputs before theirs.
  std::map<std::pair<u32, u64>, Verdict> verdicts_;
  u32 first_open_input_ = 0;
  bool has_ended_ = false;
  std::exception_ptr failure_;
  u64 rows_before_latest_ = 0;
};

}  // namespace wiremill::signature
