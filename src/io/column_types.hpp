// From Arrow's many types to the project's few.
#pragma once

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <memory>

#include "wiremill/io.hpp"

namespace wiremill::io {

/// The type that such a column is read as; null if there is none.
std::shared_ptr<arrow::DataType> readable_type(std::shared_ptr<arrow::DataType> type, OtherTypes other_types);

/// Every column must have a readable type. Throws Error.
Table to_table(const arrow::RecordBatch& batch, OtherTypes other_types);

}  // namespace wiremill::io
