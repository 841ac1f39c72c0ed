#pragma once

#include <filesystem>
#include <memory>

#include "bindings.hpp"
#include "wiremill/output.hpp"

namespace wiremill::python {

/// A sink for the format that the name's ending says. Parquet and Arrow are encoded by the user's pyarrow,
/// because a second Arrow library in the process would clash with it. Use it without the GIL.
std::unique_ptr<TableSink> open_sink(const Context& context, const Schema& schema,
                                     const std::filesystem::path& path, Delivery delivery);

}  // namespace wiremill::python
