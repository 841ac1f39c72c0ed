#include "wiremill/devices.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"

namespace wiremill::python {

void bind_devices(nb::module_& module) {
  nb::class_<ContextOptions>(module, "ContextOptions")
      .def(nb::init())
      .def_prop_rw(
          "device", [](const ContextOptions& options) { return name_of(options.device); },
          [](ContextOptions& options, std::string_view name) { options.device = parse_device(name); })
      .def_rw("threads", &ContextOptions::threads)
      .def_rw("gpu_memory", &ContextOptions::gpu_memory_limit);

  nb::class_<Gpu>(module, "Gpu", "A GPU that CUDA sees.")
      .def_ro("name", &Gpu::name)
      .def_ro("memory_bytes", &Gpu::memory_bytes)
      .def_ro("compute_capability", &Gpu::compute_capability);

  nb::class_<Devices>(module, "Devices",
                      "What wiremill can run on. Printing it gives the text of `wiremill devices`.")
      .def_ro("cores", &Devices::cores, "How many the process may use.")
      .def_ro("vector_instructions", &Devices::vector_instructions)
      .def_ro("gpus", &Devices::gpus, "wiremill uses the first.")
      .def_prop_ro(
          "gpu_problem",
          [](const Devices& devices) {
            return devices.gpu.usable ? std::nullopt : std::optional(devices.gpu.description);
          },
          "Why no GPU can be used, or None if one can.")
      .def("__repr__", [](const Devices& devices) { return describe(devices); });

  module.def(
      "devices",
      [] {
        Devices found;
        run_interruptibly([&] { found = find_devices(); });
        return found;
      },
      "Find the cores, vector instructions and GPUs. This starts CUDA if there is a GPU.");

  module.def("gpu_input_stream", [] {
    void* stream = nullptr;
    run_interruptibly([&] { stream = gpu_input_stream(); });
    return reinterpret_cast<std::uintptr_t>(stream);
  });
}

}  // namespace wiremill::python
