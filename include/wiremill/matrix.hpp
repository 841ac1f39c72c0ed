#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "wiremill/context.hpp"
#include "wiremill/table.hpp"

namespace wiremill {

/// Rows and columns of numbers of one type, in host or GPU memory. Copies share the memory.
struct Matrix {
  const void* data = nullptr;
  Type type = Type::float32;
  std::size_t rows = 0;
  std::size_t columns = 0;
  /// How many values lie between neighbours. Any number, in a matrix that comes from elsewhere.
  std::ptrdiff_t row_stride = 0;
  std::ptrdiff_t column_stride = 1;
  /// cpu or gpu. On the GPU, an input must be ready on gpu_input_stream().
  Device device = Device::cpu;
  /// Of the columns, if they came from a table. An item of a list is named like "sizes[0]".
  std::vector<std::string> names;
  /// Keeps `data` alive.
  std::shared_ptr<const void> storage;
};

struct MatrixOptions {
  /// float32 or float64.
  Type type = Type::float32;
  /// What stands for a null or a NaN.
  double missing = std::numeric_limits<double>::quiet_NaN();
  /// The columns to take from a table, in this order; if empty, all that hold numbers.
  std::vector<std::string> columns;
};

/// These give a matrix whose rows lie one after the other. It is made where the input lies, and stays there
/// unless the context names the other device. They throw UsageError or DeviceError.
///
/// The batches must all have this schema, and lie on one device.
Matrix to_matrix(const Context& context, const Schema& schema, std::span<const Table> batches,
                 const MatrixOptions& options = {});

/// An input that needs no change is returned as it is.
Matrix to_matrix(const Context& context, const Matrix& input, const MatrixOptions& options = {});

}  // namespace wiremill
