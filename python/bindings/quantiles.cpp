#include <nanobind/stl/string_view.h>

#include <algorithm>

#include "reader.hpp"
#include "source.hpp"
#include "wiremill/matrix.hpp"
#include "wiremill/quantile_table.hpp"

namespace wiremill::python {
namespace {

/// Tables of one column, or a matrix of one.
using Given = std::variant<std::vector<Table>, Matrix>;

std::vector<Values> parts_of(const Given& given) {
  if (const Matrix* matrix = std::get_if<Matrix>(&given)) {
    return {{.column = {.values = matrix->data},
             .type = matrix->type,
             .count = matrix->rows,
             .stride = matrix->row_stride,
             .device = matrix->device}};
  }
  std::vector<Values> parts;
  for (const Table& table : std::get<0>(given)) parts.push_back(values_of(table, table.schema().at(0).name));
  return parts;
}

template <class Work>
void run_on(const ContextOptions& where, const Given& given, const Work& work) {
  const Context context = context_for(where);
  const std::vector<Values> parts = parts_of(given);
  std::size_t count = 0;
  for (const Values& part : parts) count += part.count;
  // Starting a thread would take longer than the work.
  constexpr std::size_t few_values = 128 << 10;
  const bool is_short = parts.at(0).device == Device::gpu
                            ? where.device != Device::cpu
                            : count <= few_values && where.device != Device::gpu;
  if (is_short) return without_gil([&] { work(context, parts, {}); });
  run_cancellably([&](const std::stop_token& stop) { work(context, parts, stop); });
}

std::vector<Quantile> parsed(const std::vector<std::string>& decimals) {
  return {decimals.begin(), decimals.end()};
}

/// Other threads may use the sketch meanwhile, so the values are counted apart from it.
void update(QuantileSketch& sketch, const ContextOptions& where, const Given& given) {
  QuantileSketch added(std::min(sketch.relative_error(), 0.5));
  run_on(where, given,
         [&](const Context& context, std::span<const Values> parts, const std::stop_token& stop) {
           added.update(context, parts, stop);
         });
  sketch.merge(added);
}

std::vector<Number> exact(const ContextOptions& where, const Given& given,
                          const std::vector<std::string>& decimals, std::string_view interpolation) {
  std::vector<Number> answers;
  run_on(
      where, given, [&](const Context& context, std::span<const Values> parts, const std::stop_token& stop) {
        answers = exact_quantiles(context, parts, parsed(decimals), parse_interpolation(interpolation), stop)
                      .values;
      });
  return answers;
}

void bind_sketch(nb::module_& module) {
  const auto counted = [](std::uint64_t ValueCounts::* member) {
    return [member](const QuantileSketch& sketch) { return sketch.histogram().counts.*member; };
  };
  module.attr("usual_relative_error") = usual_relative_error;
  nb::class_<QuantileSketch>(module, "QuantileSketch")
      .def(nb::init<double>())
      .def_static("from_json", &QuantileSketch::from_json)
      .def("to_json", &QuantileSketch::to_json)
      .def("update", update)
      .def("merge", &QuantileSketch::merge)
      .def("equals", &QuantileSketch::operator==)
      .def("quantile",
           [](const QuantileSketch& sketch, std::string_view decimal) {
             const std::optional<Estimate> found = sketch.quantile(Quantile(decimal));
             return found ? std::optional(found->value) : std::nullopt;
           })
      .def_prop_ro("relative_error", &QuantileSketch::relative_error)
      .def_prop_ro("scale", [](const QuantileSketch& sketch) { return sketch.histogram().scale; })
      .def_prop_ro("count", counted(&ValueCounts::finite))
      .def_prop_ro("nulls", counted(&ValueCounts::nulls))
      .def_prop_ro("nans", counted(&ValueCounts::nans))
      .def_prop_ro("infinities", counted(&ValueCounts::infinities));
}

void bind_options(nb::module_& module) {
  nb::class_<QuantileOptions>(module, "QuantileOptions")
      .def(nb::init())
      .def_prop_rw(
          "q",
          [](const QuantileOptions& options) {
            std::vector<double> fractions(options.quantiles.size());
            std::ranges::transform(options.quantiles, fractions.begin(), &Quantile::value);
            return fractions;
          },
          [](QuantileOptions& options, const std::vector<std::string>& decimals) {
            options.quantiles = parsed(decimals);
          })
      .def_prop_rw(
          "interpolation",
          [](const QuantileOptions& options) {
            return options.interpolation == Interpolation::none ? "none" : "linear";
          },
          [](QuantileOptions& options, std::string_view name) {
            options.interpolation = parse_interpolation(name);
          })
      .def_rw("columns", &QuantileOptions::columns)
      .def_rw("by", &QuantileOptions::by)
      .def_rw("sketch", &QuantileOptions::sketch)
      .def_rw("relative_error", &QuantileOptions::relative_error)
      .def_rw("window", &QuantileOptions::window)
      .def_rw("step", &QuantileOptions::step)
      .def_rw("time", &QuantileOptions::time)
      .def_rw("lateness", &QuantileOptions::lateness)
      .def_rw("decimal", &QuantileOptions::decimal)
      .def_rw("timezone", &QuantileOptions::timezone)
      .def_rw("memory", &QuantileOptions::memory_bytes)
      .def_rw("save_sketch", &QuantileOptions::save_sketch,
              nb::for_getter(nb::sig("def save_sketch(self) -> object")),
              nb::for_setter(nb::sig("def save_sketch(self, path: str, /) -> None")));
}

using Bound = Reader<QuantileReader>;

void open_named(Bound* self, const ContextOptions& where, const QuantileOptions& options,
                const FlowOptions& flows, bool packets, PathsAndBuffers given,
                const std::optional<LiveInput>& live, nb::handle open_columnar) {
  std::vector<std::string> named = options.columns;
  named.insert(named.end(), options.by.begin(), options.by.end());
  if (!options.time.empty()) named.push_back(options.time);

  const InputOptions input_options{.flows = flows,
                                   .packets = packets,
                                   .is_known = {},
                                   .open_columnar = columnar_opener(open_columnar, named)};
  new (self) Bound(where, std::move(given), live,
                   [&](const Context& context, const auto& inputs, const std::stop_token& stop) {
                     return std::make_unique<QuantileReader>(context, inputs, options, input_options, stop);
                   });
}

void open_table(Bound* self, const ContextOptions& where, const QuantileOptions& options, nb::handle table) {
  new (self)
      Bound(where, {}, std::nullopt, [&](const Context& context, const auto&, const std::stop_token& stop) {
        // A reader that fails to open waits for its thread too, and nobody requests `stop` then.
        std::stop_source failed;
        std::unique_ptr<TableSource> source;
        {
          const nb::gil_scoped_acquire gil;
          source =
              source_of(table, [stop, failed] { return stop.stop_requested() || failed.stop_requested(); });
        }
        auto reader = std::make_unique<QuantileReader>(context, std::move(source), options, stop);
        try {
          std::ignore = reader->schema();
        } catch (...) {
          failed.request_stop();
          throw;
        }
        return reader;
      });
}

}  // namespace

void bind_quantiles(nb::module_& module) {
  bind_sketch(module);
  bind_options(module);
  module.def("exact_quantiles", exact);
  bind_reader<QuantileReader>(module, "QuantileReader")
      .def("__init__", open_named, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg(),
           nb::sig(
               "def __init__(self, where: ContextOptions, options: QuantileOptions, flows: FlowOptions, "
               "packets: bool, "
               "inputs: list[str | memoryview], live: LiveInput | None, open_columnar: object, /) -> None"))
      .def("__init__", open_table)
      .def("stop", &Bound::stop);
}

}  // namespace wiremill::python
