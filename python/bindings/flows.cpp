#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <future>
#include <mutex>
#include <tuple>
#include <utility>

#include "bindings.hpp"
#include "wiremill/error.hpp"
#include "wiremill/flow.hpp"

namespace wiremill::python {
namespace {

using Bytes = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/// A FlowReader that any Python thread may call, and that Ctrl-C interrupts.
class Reader {
 public:
  Reader(const ContextOptions& where, const FlowOptions& options,
         const std::vector<std::filesystem::path>& paths, std::vector<Bytes> buffers,
         const std::optional<LiveInput>& live)
      : buffers_(std::move(buffers)),
        running_(std::make_unique<Running>(context_for(where))),
        is_live_(live) {
    std::vector<CaptureInput> inputs(paths.begin(), paths.end());
    for (const Bytes& buffer : buffers_)
      inputs.emplace_back(std::as_bytes(std::span(buffer.data(), buffer.size())));
    if (live) inputs.emplace_back(*live);
    run_interruptibly(
        [&] {
          const FlowReader& reader =
              running_->reader.emplace(running_->context, inputs, options, stop_.get_token());
          schema_ = reader.schema();
          stats_ = reader.stats();
        },
        [this](bool) { return cancel(); });
  }

  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() {
    if (getpid() == owner_) {
      stop_.request_stop();
    } else {
      std::ignore = running_.release();  // A forked child has none of the threads that would be waited for.
    }
  }

  [[nodiscard]] const Schema& schema() const { return schema_; }
  [[nodiscard]] const FlowStats& stats() const { return stats_; }

  /// The batch after it is computed while this one is exported and used.
  std::optional<ExportedBatch> next() {
    std::optional<ExportedBatch> batch;
    advance(false, [&](const Table& table) {
      running_->ahead = std::async(std::launch::async, &Running::step, running_.get(), false);
      batch.emplace(running_->context, table);
    });
    return batch;
  }

  /// Once a batch has gone to the host, all do, so that they can be gathered.
  std::optional<Table> next_in_place() {
    std::optional<Table> result;
    advance(true, [&](const Table& table) { result = table; });
    return result;
  }

  /// It takes no lock, because next() may be waiting for it. The GIL keeps close() from freeing the reader.
  void stop() {
    if (!stop_.stop_requested() && getpid() == owner_ && running_->reader) running_->reader->stop();
  }

  void close() {
    if (getpid() != owner_) return;
    stop_.request_stop();
    run_interruptibly([&] {
      const std::scoped_lock lock(running_->mutex);
      running_->ahead = {};
      running_->reader.reset();
    });
    buffers_.clear();
  }

 private:
  struct Step {
    std::optional<Table> table;
    FlowStats stats;
  };

  struct Running {
    explicit Running(Context context) : context(std::move(context)) {}

    Step step(bool in_place) {
      if (!reader) throw UsageError("the reader is closed");
      on_host = on_host || !in_place;
      return {.table = on_host ? reader->next() : reader->next_in_place(), .stats = reader->stats()};
    }

    Context context;
    std::mutex mutex;
    bool on_host = false;
    std::optional<FlowReader> reader;
    std::future<Step> ahead;
  };

  bool cancel() {
    stop_.request_stop();
    return false;
  }

  /// The first Ctrl-C only ends a live capture, so that its open flows are not lost.
  void advance(bool in_place, const std::function<void(const Table&)>& use) {
    if (getpid() != owner_)
      throw UsageError("a reader cannot be used in a process that was forked after it opened");
    Step step;
    run_interruptibly(
        [&] {
          const std::scoped_lock lock(running_->mutex);
          step = running_->ahead.valid() ? running_->ahead.get() : running_->step(in_place);
          if (step.table) use(*step.table);
        },
        [&](bool is_ctrl_c) {
          if (!is_ctrl_c || !is_live_ || std::exchange(interrupted_, true)) return cancel();
          stop();
          return true;
        });
    stats_ = std::move(step.stats);
  }

  pid_t owner_ = getpid();
  std::vector<Bytes> buffers_;
  std::stop_source stop_;
  std::unique_ptr<Running> running_;
  // The GIL guards the rest.
  bool is_live_;
  bool interrupted_ = false;
  Schema schema_;
  FlowStats stats_;
};

std::vector<nb::str> damage_of(const Reader& reader) {
  std::vector<nb::str> messages;
  for (const Damage& damage : reader.stats().input.damage) messages.push_back(to_str(damage.message()));
  return messages;
}

std::vector<nb::str> notes_of(const Reader& reader) {
  std::vector<nb::str> messages;
  if (!reader.stats().device_note.empty()) messages.push_back(to_str(reader.stats().device_note));
  for (const std::string& note : reader.stats().input.notes) messages.push_back(to_str(note));
  return messages;
}

}  // namespace

void bind_flows(nb::module_& module) {
  nb::class_<FlowOptions>(module, "FlowOptions")
      .def(nb::init())
      .def_prop_rw(
          "layout", [](const FlowOptions& options) { return name_of(options.layout); },
          [](FlowOptions& options, std::string_view name) { options.layout = parse_layout(name); })
      .def_rw("idle_timeout", &FlowOptions::idle_timeout)
      .def_rw("active_timeout", &FlowOptions::active_timeout)
      .def_rw("key", &FlowOptions::key)
      .def_rw("tunnels", &FlowOptions::open_tunnels)
      .def_rw("accounting_mode", &FlowOptions::accounting_mode)
      .def_rw("filter", &FlowOptions::filter)
      .def_rw("names", &FlowOptions::names)
      .def_rw("sequence", &FlowOptions::sequence)
      .def_rw("early", &FlowOptions::early)

      .def_rw("columns", &FlowOptions::columns);

  nb::class_<LiveInput>(module, "LiveInput")
      .def(nb::init())
      .def_rw("interface", &LiveInput::interface)
      .def_rw("duration", &LiveInput::duration)
      .def_rw("buffer", &LiveInput::buffer_bytes);

  nb::class_<Reader>(module, "FlowReader")
      .def(nb::init<const ContextOptions&, const FlowOptions&, const std::vector<std::filesystem::path>&,
                    std::vector<Bytes>, const std::optional<LiveInput>&>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::sig("def __init__(self, where: ContextOptions, options: FlowOptions, paths: list[str], "
                   "buffers: list[memoryview], live: LiveInput | None, /) -> None"))
      .def("schema", [](const Reader& reader) { return export_to_python(reader.schema()); })
      .def("next", &Reader::next)
      .def("next_in_place", &Reader::next_in_place)
      .def("stop", &Reader::stop)
      .def("close", &Reader::close)
      .def("stats_json",
           [](const Reader& reader, double seconds) { return to_json(reader.stats(), seconds); })
      .def("damage", damage_of)
      .def("notes", notes_of);
}

}  // namespace wiremill::python
