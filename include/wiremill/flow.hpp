#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "wiremill/capture.hpp"
#include "wiremill/context.hpp"
#include "wiremill/label.hpp"
#include "wiremill/table.hpp"

namespace wiremill {

namespace flow {
class Engine;
}

/// Whose columns and record rules the table has.
enum class Layout : std::uint8_t { native, cicflowmeter, cicflowmeter_v4, nfstream };

/// "native", "cicflowmeter", "cicflowmeter-v4" or "nfstream".
std::string_view name_of(Layout layout);

/// The inverse of name_of, in any letter case. Throws UsageError.
Layout parse_layout(std::string_view name);

inline constexpr unsigned max_sequence = 1024;

struct FlowOptions {
  Layout layout = Layout::native;
  /// Seconds. A longer silence ends a flow.
  double idle_timeout = 120;
  /// Seconds. A flow that lasts longer continues in a new row; 0 is no limit. By default 1800, and 120 in
  /// CICFlowMeter's layouts.
  std::optional<double> active_timeout;
  /// What tells flows apart besides the innermost 5-tuple: any of "vlan", "tunnel" and "interface". Each adds
  /// its columns to the table.
  std::vector<std::string> key;
  /// Whether a tunnelled packet belongs to the flow inside the tunnel or to the tunnel itself. By default it
  /// is the former, except in CICFlowMeter's layouts.
  std::optional<bool> open_tunnels;
  /// Only for NFStream's layout: a packet's size is that of its frame (0), its IP packet (1), its transport
  /// header and payload (2), or its payload (3).
  unsigned accounting_mode = 0;
  /// A BPF expression, as for tcpdump.
  std::string filter;
  /// Adds the names that payloads reveal, JA4 and Community ID.
  bool names = false;
  /// Adds the direction, size and gap of this many first packets.
  unsigned sequence = 0;
  /// If not 0, each row is given out as soon as it has this many packets, and the rest of them are skipped.
  unsigned early = 0;
  /// Adds a label. The reader's constructor calls this once, while the captures are already being read.
  std::function<LabelSchedule()> labels;
  /// If not empty, only these columns are computed, in this order.
  std::vector<std::string> columns;
  /// Bytes that one thread reads at a time. The table does not depend on it.
  std::size_t batch_bytes = usual_batch_bytes;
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
  /// Only from an interface: packets that were lost before they could be read.
  std::optional<std::uint64_t> packets_dropped;
  std::uint64_t flows = 0;
  /// Only with a model of clusters: the flows in which a feature's mean stood in for it.
  std::optional<std::uint64_t> flows_with_undefined;
  /// The most flows that were held in memory at once.
  std::uint64_t peak_open_flows = 0;
  CaptureReport input;
  /// The schedule, and the rows for each of its rules and then for none.
  std::shared_ptr<const LabelSchedule> labels;
  std::vector<std::uint64_t> label_counts;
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

  [[nodiscard]] std::uint64_t row_number(std::size_t row) const override;

  /// As next(), but a batch that the GPU computed stays in its memory, unless the host must add labels, names
  /// or another layout's text.
  std::optional<Table> next_in_place();

  /// Complete once next() has returned nothing. Not to be called while next() runs.
  [[nodiscard]] const FlowStats& stats() const;

  /// Safe on any thread.
  [[nodiscard]] Progress progress() const;

  /// Ends the capture from an interface; next() goes on until every flow is delivered. Safe on any thread and
  /// in a signal handler.
  void stop();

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
