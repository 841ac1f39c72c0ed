#pragma once

#include <functional>
#include <memory>

#include "bindings.hpp"

namespace wiremill::python {

/// Reads a TableSource of the Python package. Needs the GIL; the result takes it on any thread as it needs
/// it. While it waits for a stream, it throws Cancelled once `is_abandoned` says so.
std::unique_ptr<TableSource> source_of(nb::handle source, std::function<bool()> is_abandoned = {});

}  // namespace wiremill::python
