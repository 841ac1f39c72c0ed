// What the parts of wiremill._core share. The package's Python code is its only caller.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <stop_token>

#include "wiremill/context.hpp"
#include "wiremill/table.hpp"

namespace wiremill::python {

namespace nb = nanobind;

void bind_errors();
void bind_devices(nb::module_& module);
void bind_tables(nb::module_& module);
void bind_matrices(nb::module_& module);
void bind_labels(nb::module_& module);
void bind_output(nb::module_& module);
void bind_flows(nb::module_& module);
void bind_scan(nb::module_& module);
void bind_signatures(nb::module_& module);
void bind_quantiles(nb::module_& module);
void bind_clusters(nb::module_& module);

/// Calls with the same options share threads and spare memory.
Context context_for(const ContextOptions& options);

/// Runs short work on this thread.
void without_gil(const std::function<void()>& work);

/// Runs `work` without the GIL. When a signal handler raises, as for Ctrl-C, `interrupt` is called. Unless it
/// returns true for having dealt with a KeyboardInterrupt, the work is waited for and that exception goes on.
void run_interruptibly(const std::function<void()>& work,
                       const std::function<bool(bool is_ctrl_c)>& interrupt = {});

/// The same for work that a token stops.
void run_cancellably(const std::function<void(const std::stop_token&)>& work);

/// From DLPack's kind and number of a device.
Device device_of(int kind, int number);

/// File names need not be UTF-8, and messages hold them.
nb::str to_str(std::string_view text);

/// An object with `__arrow_c_schema__`.
nb::object export_to_python(const Schema& schema);

/// A table that is ready for `__arrow_c_array__`. Making one needs no GIL.
class ExportedBatch {
 public:
  ExportedBatch(const Context& context, const Table& table);
  nb::tuple take();

 private:
  struct Parts;
  std::shared_ptr<Parts> parts_;
};

}  // namespace wiremill::python
