#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "bindings.hpp"

namespace wiremill::python {

/// Reads a TableSource of the Python package. Needs the GIL; the result takes it on any thread as it needs
/// it. While it waits for a stream, it throws Cancelled once `is_abandoned` says so.
std::unique_ptr<TableSource> source_of(nb::handle source, std::function<bool()> is_abandoned = {});

/// For InputOptions::open_columnar. `open` is a function of the package, which outlives every reader.
std::function<std::unique_ptr<TableSource>(const std::filesystem::path&)> columnar_opener(
    nb::handle open, std::vector<std::string> named);

}  // namespace wiremill::python
