#include <nanobind/stl/string_view.h>

#include "reader.hpp"
#include "wiremill/cluster.hpp"

namespace wiremill::python {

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

  bind_reader<ScoredFlowReader>(module, "FlowReader")
      .def(
          "__init__",
          [](Reader<ScoredFlowReader>* self, const ContextOptions& where, const FlowOptions& options,
             PathsAndBuffers given, const std::optional<LiveInput>& live,
             const std::optional<std::filesystem::path>& model) {
            new (self) Reader<ScoredFlowReader>(
                where, std::move(given), live,
                [&](const Context& context, const auto& inputs, const std::stop_token& stop) {
                  return std::make_unique<ScoredFlowReader>(
                      context, inputs, options,
                      model ? std::optional(ClusterModel::load(*model)) : std::nullopt, stop);
                });
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(),
          nb::sig("def __init__(self, where: ContextOptions, options: FlowOptions, "
                  "inputs: list[str | memoryview], live: LiveInput | None, model: str | None, /) -> None"))
      .def("next_in_place", &Reader<ScoredFlowReader>::next_in_place)
      .def("stop", &Reader<ScoredFlowReader>::stop);
}

}  // namespace wiremill::python
