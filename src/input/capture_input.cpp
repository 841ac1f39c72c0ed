#include "input/capture_input.hpp"

#include <utility>

#include "capture/format.hpp"
#include "core/narrowing.hpp"
#include "flow/engine.hpp"
#include "flow/open_stream.hpp"
#include "input/packet_table.hpp"
#include "input/stoppable_pipe.hpp"
#include "wiremill/error.hpp"

namespace wiremill::input {
namespace {

/// Lends a stream to an engine, so that it is there for other threads whether or not the engine has started.
class LentStream final : public capture::Stream {
 public:
  explicit LentStream(capture::Stream& stream) : stream_(stream) {}

  bool read(u64 records, const capture::PartConsumer& consume) override {
    return stream_.read(records, consume);
  }
  [[nodiscard]] u64 records_read() const override { return stream_.records_read(); }
  [[nodiscard]] const CaptureReport& report() const override { return stream_.report(); }
  [[nodiscard]] u64 expected_plain_records() const override { return stream_.expected_plain_records(); }
  [[nodiscard]] bool all_plain() const override { return stream_.all_plain(); }
  [[nodiscard]] std::optional<Nanoseconds> watermark() const override { return stream_.watermark(); }
  [[nodiscard]] Progress progress() const override { return stream_.progress(); }

 private:
  capture::Stream& stream_;
};

/// What flows and packets share: the open captures.
class Captures : public Input {
 public:
  Captures(const Context& context, const std::vector<CaptureInput>& inputs, std::optional<OpenedFile> first,
           Origin origin, const FlowOptions& options, bool needs_payloads, const std::stop_token& cancel)
      : origin_(origin),
        cancel_(std::make_unique<LinkedStop>(cancel)),
        stream_(flow::open_stream(
            context.resources().pool, inputs, options, needs_payloads, cancel_->token(),
            first ? std::make_unique<StoppablePipe>(std::move(*first), stopped_, cancel_->token())
                  : nullptr)) {}

  [[nodiscard]] Origin origin() const final { return origin_; }
  [[nodiscard]] std::string name() const final { return {}; }
  [[nodiscard]] Progress progress() const final { return stream_->progress(); }
  void stop() final {
    stopped_ = true;
    stream_->stop();
  }

 protected:
  [[nodiscard]] capture::Stream& stream() const { return *stream_; }
  [[nodiscard]] LinkedStop& cancel() const { return *cancel_; }

 private:
  Origin origin_;
  std::atomic<bool> stopped_ = false;
  std::unique_ptr<LinkedStop> cancel_;
  std::unique_ptr<capture::Stream> stream_;
};

/// The engine starts with the first batch, when it is known which columns it has to compute.
class FlowInput final : public Captures {
 public:
  FlowInput(const Context& context, const std::vector<CaptureInput>& inputs, std::optional<OpenedFile> first,
            Origin origin, const FlowOptions& options, const flow::FlowSchema& offered,
            const std::stop_token& cancel)
      : Captures(context, inputs, std::move(first), origin, options, offered.needs_names(), cancel),
        context_(context),
        inputs_(inputs),
        options_(options),
        schema_(*offered.schema()) {
    // An engine that failed to load them would wait for its reading thread, which may wait for a pipe.
    if (options.labels) options_.labels = [schedule = options.labels()] { return schedule; };
  }

  ~FlowInput() override { cancel().request(); }

  [[nodiscard]] Kind kind() const override { return Kind::flows; }
  [[nodiscard]] const Schema& schema() const override { return schema_; }
  [[nodiscard]] u64 row_number(std::size_t row) const override {
    return engine_->rows_before_latest() + row + 1;
  }
  [[nodiscard]] CaptureReport report() const override {
    return engine_ ? engine_->stats().input : stream().report();
  }

  void narrow(std::span<const std::size_t> columns) override {
    schema_ = narrowed(schema_, columns);
    options_.columns.clear();
    for (const Field& field : schema_) options_.columns.push_back(field.name);
  }

  std::optional<Table> next() override {
    if (!engine_) {
      engine_ = std::make_unique<flow::Engine>(context_, inputs_, options_, flow::Limits{}, cancel().token(),
                                               std::make_unique<LentStream>(stream()));
    }
    return engine_->next();
  }

 private:
  Context context_;
  std::vector<CaptureInput> inputs_;
  FlowOptions options_;
  Schema schema_;
  std::unique_ptr<flow::Engine> engine_;
};

class PacketInput final : public Captures {
 public:
  PacketInput(const Context& context, const std::vector<CaptureInput>& inputs,
              std::optional<OpenedFile> first, Origin origin, const FlowOptions& options,
              const std::stop_token& cancel)
      : Captures(context, inputs, std::move(first), origin, options, false, cancel),
        table_(context, stream(), origin == Origin::interface ? "" : options.filter,
               options.open_tunnels.value_or(true), origin == Origin::pipe ? pipe_records : batch_records) {}

  [[nodiscard]] Kind kind() const override { return Kind::packets; }
  [[nodiscard]] const Schema& schema() const override { return table_.schema(); }
  [[nodiscard]] u64 row_number(std::size_t row) const override { return table_.row_number(row); }
  [[nodiscard]] CaptureReport report() const override { return stream().report(); }
  void narrow(std::span<const std::size_t> columns) override { table_.narrow(columns); }
  std::optional<Table> next() override { return table_.next(); }

 private:
  static constexpr u64 batch_records = 1 << 18;
  /// So that each block is delivered when it has been read.
  static constexpr u64 pipe_records = 1;

  PacketTable table_;
};

}  // namespace

bool is_capture(const OpenedFile& file) {
  return capture::recognise_pcap(file.start) || capture::recognise_pcapng(file.start);
}

const char* option_for_captures(const InputOptions& options) {
  if (options.packets) return "packets";
  if (options.flows.names) return "names";
  return options.flows.filter.empty() ? nullptr : "filter";
}

void refuse_mixture(const std::string& name) {
  throw UsageError(name + ": tables and captures cannot be read together");
}

std::unique_ptr<Input> open_captures(const Context& context, const std::vector<CaptureInput>& inputs,
                                     std::optional<OpenedFile> first, Input::Origin origin,
                                     const InputOptions& options, const std::stop_token& cancel) {
  if (options.packets)
    return std::make_unique<PacketInput>(context, inputs, std::move(first), origin, options.flows, cancel);
  const flow::FlowSchema offered(options.flows,
                                 flow::Settings(options.flows, flow::Limits{}.max_row_packets));
  return std::make_unique<FlowInput>(context, inputs, std::move(first), origin, options.flows, offered,
                                     cancel);
}

}  // namespace wiremill::input
