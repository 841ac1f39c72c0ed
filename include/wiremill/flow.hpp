#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "wiremill/capture.hpp"
#include "wiremill/context.hpp"
#include "wiremill/table.hpp"

namespace wiremill {

namespace flow {
class Engine;
}

struct FlowOptions {
  /// Seconds. A longer silence ends a flow.
  double idle_timeout = 120;
  /// Seconds. A flow that lasts longer continues in a new row; 0 is no limit.
  double active_timeout = 1800;
  /// What tells flows apart besides the innermost 5-tuple: any of "vlan", "tunnel" and "interface". Each adds
  /// its columns to the table.
  std::vector<std::string> key;
  /// Whether a tunnelled packet belongs to the flow inside the tunnel or to the tunnel itself.
  bool open_tunnels = true;
  /// Bytes that one thread reads at a time. The table does not depend on it.
  std::size_t batch_bytes = std::size_t{256} << 10;
};

struct FlowStats {
  /// Where the flows were computed: cpu or gpu.
  Device device = Device::cpu;
  /// Why that is the CPU although the GPU was asked for; otherwise empty.
  std::string device_note;
  unsigned threads = 0;
  std::uint64_t packets_read = 0;
  std::uint64_t packets_in_flows = 0;
  /// Reason to count, for the reasons that occurred.
  std::map<std::string, std::uint64_t> packets_skipped;
  std::uint64_t flows = 0;
  /// The most flows that were held in memory at once.
  std::uint64_t peak_open_flows = 0;
  CaptureReport input;
};

/// The stats of a run that took `seconds`, as `wiremill flows --stats` writes them.
std::string to_json(const FlowStats& stats, double seconds);

/// The flows of a set of captures, read as one stream in time order.
///
/// Memory follows the open flows, not the size of the input. Damage does not throw: the rows before it
/// are delivered, and stats() lists it.
class FlowReader final : public TableSource {
 public:
  /// Opens the inputs and starts reading. Throws UsageError, IoError, FormatError or DeviceError.
  /// Once `cancel` is requested, this and next() throw Cancelled soon.
  FlowReader(const Context& context, const std::vector<CaptureInput>& inputs, const FlowOptions& options = {},
             const std::stop_token& cancel = {});
  ~FlowReader() override;

  [[nodiscard]] const Schema& schema() const override;
  std::optional<Table> next() override;

  /// As next(), but a batch that the GPU computed stays in its memory.
  std::optional<Table> next_in_place();

  /// Complete once next() has returned nothing. Not to be called while next() runs.
  [[nodiscard]] const FlowStats& stats() const;

  /// Safe on any thread.
  [[nodiscard]] Progress progress() const;

 private:
  std::unique_ptr<flow::Engine> engine_;
};

struct Flows {
  Schema schema;
  std::vector<Table> batches;
  FlowStats stats;
};

/// Reads every flow into memory.
Flows flows(const Context& context, const std::vector<CaptureInput>& inputs, const FlowOptions& options = {});

}  // namespace wiremill
