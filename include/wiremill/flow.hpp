#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "wiremill/capture.hpp"
#include "wiremill/context.hpp"
#include "wiremill/table.hpp"

namespace wiremill {

namespace flow {
class Engine;
}

/// What tells flows apart besides the innermost 5-tuple. Each adds its columns to the table.
struct KeyFields {
  bool vlan = false;
  bool tunnel = false;
  bool interface = false;
};

/// Reads a list of "vlan", "tunnel" and "interface". Throws UsageError.
KeyFields parse_key_fields(const std::vector<std::string>& names);

struct FlowOptions {
  /// Seconds. A longer silence ends a flow.
  double idle_timeout = 120;
  /// Seconds. A flow that lasts longer continues in a new row; 0 is no limit.
  double active_timeout = 1800;
  KeyFields key;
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
  std::uint64_t packets_read = 0;
  std::uint64_t packets_in_flows = 0;
  /// Reason to count, for the reasons that occurred.
  std::map<std::string, std::uint64_t> packets_skipped;
  std::uint64_t flows = 0;
  /// The most flows that were held in memory at once.
  std::uint64_t peak_open_flows = 0;
  CaptureReport input;
};

/// The flows of a set of captures, read as one stream in time order.
///
/// Memory follows the open flows, not the size of the input. Damage does not throw: the rows before it
/// are delivered, and stats() lists it.
class FlowReader final : public TableSource {
 public:
  /// Opens the inputs and starts reading. Throws UsageError, IoError, FormatError or DeviceError.
  FlowReader(const Context& context, const std::vector<CaptureInput>& inputs,
             const FlowOptions& options = {});
  ~FlowReader() override;

  [[nodiscard]] const Schema& schema() const override;
  std::optional<Table> next() override;

  /// Complete once next() has returned nothing. Not to be called while next() runs.
  [[nodiscard]] const FlowStats& stats() const;

  /// Safe on any thread.
  [[nodiscard]] Progress progress() const;

  /// Makes next() throw Cancelled soon. Safe on any thread.
  void cancel();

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
