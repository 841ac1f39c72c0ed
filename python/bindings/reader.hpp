// What all readers of tables share.
#pragma once

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <future>
#include <mutex>
#include <tuple>
#include <utility>

#include "bindings.hpp"
#include "output.hpp"
#include "wiremill/capture.hpp"
#include "wiremill/error.hpp"

namespace wiremill::python {

using Bytes = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using PathsAndBuffers = std::vector<std::variant<std::filesystem::path, Bytes>>;

/// A source of tables that any Python thread may call, and that Ctrl-C interrupts.
template <class Source>
class Reader {
 public:
  using Stats = std::remove_cvref_t<decltype(std::declval<Source>().stats())>;
  using Open = std::function<std::unique_ptr<Source>(const Context&, const std::vector<CaptureInput>&,
                                                     const std::stop_token&)>;

  Reader(const ContextOptions& where, PathsAndBuffers given, const std::optional<LiveInput>& live,
         const Open& open)
      : given_(std::move(given)), running_(new Running(context_for(where))), is_live_(live) {
    std::vector<CaptureInput> inputs;
    for (const auto& input : given_) {
      if (const Bytes* buffer = std::get_if<Bytes>(&input)) {
        inputs.emplace_back(std::as_bytes(std::span(buffer->data(), buffer->size())));
      } else {
        inputs.emplace_back(std::get<std::filesystem::path>(input));
      }
    }
    if (live) inputs.emplace_back(*live);
    run_interruptibly(
        [&] {
          auto source = open(running_->context, inputs, stop_.get_token());
          schema_ = source->schema();
          stats_ = source->stats();
          running_->source = std::move(source);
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
  [[nodiscard]] const Stats& stats() const { return stats_; }

  /// The batch after it is computed while this one is exported and used.
  std::optional<ExportedBatch> next() {
    std::optional<ExportedBatch> batch;
    advance(false, [&](const Table& table) {
      running_->read_ahead();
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

  /// The whole loop is here, so that no Ctrl-C can come between two batches and lose a live capture's file.
  void write(const std::filesystem::path& path, unsigned rotate_seconds,
             const std::vector<std::filesystem::path>& other_inputs) {
    if (rotate_seconds != 0 && !is_live_) throw UsageError("rotate needs an interface");
    std::vector<std::string> inputs = stats_.input.paths;
    inputs.insert(inputs.end(), other_inputs.begin(), other_inputs.end());
    for (const auto& input : given_) {
      if (const auto* given = std::get_if<std::filesystem::path>(&input)) inputs.push_back(*given);
    }
    const Delivery delivery{.live = is_live_, .rotate_seconds = rotate_seconds};
    run([&] {
      running_->require_open();
      protect_inputs(running_->context, path, inputs);
      const auto sink = open_sink(running_->context, schema_, path, delivery);
      Step step = running_->take(false);
      for (; step.table; step = running_->take(false)) {
        running_->read_ahead();
        sink->write(*step.table);
      }
      sink->finish();
      return step;
    });
  }

  /// It takes no lock, because next() may be waiting for it. The GIL keeps close() from freeing the source.
  void stop() {
    if constexpr (requires(Source source) { source.stop(); }) {
      if (!stop_.stop_requested() && getpid() == owner_ && running_->source) running_->source->stop();
    }
  }

  void close() {
    if (getpid() != owner_) return;
    stop_.request_stop();
    run_interruptibly([&] {
      const std::scoped_lock lock(running_->mutex);
      running_->ahead = {};
      running_->source.reset();
    });
    given_.clear();
  }

 private:
  static constexpr bool is_flow_source = requires(Source source) { source.next_in_place(); };

  struct Step {
    std::optional<Table> table;
    /// With many files they are large, so they are copied only when they have news.
    std::optional<Stats> stats;
  };

  struct Running {
    explicit Running(Context context) : context(std::move(context)) {}

    void require_open() const {
      if (!source) throw UsageError("the reader is closed");
    }

    void read_ahead() { ahead = std::async(std::launch::async, &Running::step, this, false); }
    Step take(bool in_place) { return ahead.valid() ? ahead.get() : step(in_place); }

    Step step(bool in_place) {
      require_open();
      on_host = on_host || !in_place;
      if constexpr (is_flow_source) {
        return {.table = on_host ? source->next() : source->next_in_place(), .stats = source->stats()};
      } else {
        std::optional<Table> table = source->next();
        return table ? Step{.table = std::move(table), .stats = {}}
                     : Step{.table = {}, .stats = source->stats()};
      }
    }

    Context context;
    std::mutex mutex;
    bool on_host = false;
    std::unique_ptr<Source> source;
    std::future<Step> ahead;
  };

  /// A source may have a thread that waits for the GIL.
  struct DeleteWithoutGil {
    void operator()(Running* running) const {
      if (running->source) return without_gil([running] { delete running; });
      delete running;
    }
  };

  bool cancel() {
    stop_.request_stop();
    return false;
  }

  void advance(bool in_place, const std::function<void(const Table&)>& use) {
    run([&] {
      Step step = running_->take(in_place);
      if (step.table) use(*step.table);
      return step;
    });
  }

  /// The first Ctrl-C only ends a live capture, so that its open flows are not lost.
  void run(const std::function<Step()>& work) {
    if (getpid() != owner_)
      throw UsageError("a reader cannot be used in a process that was forked after it opened");
    Step step;
    run_interruptibly(
        [&] {
          const std::scoped_lock lock(running_->mutex);
          step = work();
        },
        [&](bool is_ctrl_c) {
          if (!is_ctrl_c || !is_live_ || std::exchange(interrupted_, true)) return cancel();
          stop();
          return true;
        });
    if (step.stats) stats_ = std::move(*step.stats);
  }

  pid_t owner_ = getpid();
  PathsAndBuffers given_;
  std::stop_source stop_;
  std::unique_ptr<Running, DeleteWithoutGil> running_;
  // The GIL guards the rest.
  bool is_live_;
  bool interrupted_ = false;
  Schema schema_;
  Stats stats_;
};

/// Binds all but the constructor.
template <class Source>
nb::class_<Reader<Source>> bind_reader(nb::module_& module, const char* name) {
  using Bound = Reader<Source>;
  return nb::class_<Bound>(module, name)
      .def("schema", [](const Bound& reader) { return export_to_python(reader.schema()); })
      .def("next", &Bound::next)
      .def("write", &Bound::write,
           nb::sig("def write(self, path: str, rotate: int, other_inputs: list[str], /) -> None"))
      .def("close", &Bound::close)
      .def("stats_json", [](const Bound& reader, double seconds) { return to_json(reader.stats(), seconds); })
      .def("damage",
           [](const Bound& reader) {
             std::vector<nb::str> messages;
             for (const Damage& damage : reader.stats().input.damage)
               messages.push_back(to_str(damage.message()));
             return messages;
           })
      .def("notes", [](const Bound& reader) {
        std::vector<nb::str> messages;
        if (!reader.stats().device_note.empty()) messages.push_back(to_str(reader.stats().device_note));
        for (const std::string& note : reader.stats().input.notes) messages.push_back(to_str(note));
        return messages;
      });
}

}  // namespace wiremill::python
