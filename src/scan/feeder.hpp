#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "scan/inputs.hpp"
#include "scan/traffic/rounds.hpp"
#include "wiremill/scan.hpp"

namespace wiremill::scanning {

/// Makes the rounds of all inputs, in their order.
class Feeder {
 public:
  Feeder(const Job& job, std::span<Input> inputs, std::size_t reassembly_bytes);

  /// Nothing at the end. The rounds must not outlive this object.
  std::shared_ptr<const Round> next();

  /// Adds what it has learned, once every round has been searched.
  void report(ScanStats& stats) const;

  /// Safe on any thread.
  [[nodiscard]] Progress progress() const;

 private:
  class FileRound;

  std::shared_ptr<const Round> next_of_files();
  std::shared_ptr<const Round> next_of_pipe();
  std::shared_ptr<const Round> next_of_capture();
  std::unique_ptr<ByteSource> take_source(u32 input);
  /// Safe on any thread. An input keeps its earliest damage.
  void damage(u32 input, std::optional<u64> offset, std::string reason);

  const Job& job_;
  std::span<Input> inputs_;
  std::size_t reassembly_bytes_;
  u32 next_input_ = 0;

  struct Pipe {
    std::unique_ptr<ByteSource> source;
    /// The start of the next round, and where that lies in the input.
    std::vector<u8> carried;
    u64 offset = 0;
  };
  std::optional<Pipe> pipe_;

  TrafficMemory traffic_memory_;
  std::unique_ptr<capture::Reader> capture_;
  std::optional<TrafficRounds> traffic_;
  u64 capture_bytes_counted_ = 0;
  u64 capture_packets_counted_ = 0;
  Tally tally_;
  std::vector<std::string> notes_;

  std::mutex damage_mutex_;
  std::map<u32, Damage> damage_;
  std::optional<u64> total_bytes_;
  std::atomic<u64> bytes_read_ = 0;
  std::atomic<u64> packets_read_ = 0;
  std::atomic<u64> bytes_scanned_ = 0;
};

}  // namespace wiremill::scanning
