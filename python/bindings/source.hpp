#pragma once

#include <memory>

#include "bindings.hpp"

namespace wiremill::python {

/// Reads a TableSource of the Python package. Needs the GIL; the result takes it on any thread as it needs
/// it.
std::unique_ptr<TableSource> source_of(nb::handle source);

}  // namespace wiremill::python
