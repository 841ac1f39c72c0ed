// Matrices cross to and from Python through DLPack.
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <utility>

#include "bindings.hpp"
#include "wiremill/error.hpp"
#include "wiremill/matrix.hpp"

namespace wiremill::python {
namespace {

using Foreign = nb::ndarray<nb::ro>;

constexpr std::array<std::pair<nb::dlpack::dtype, Type>, 11> number_types{{
    {nb::dtype<std::int8_t>(), Type::int8},
    {nb::dtype<std::int16_t>(), Type::int16},
    {nb::dtype<std::int32_t>(), Type::int32},
    {nb::dtype<std::int64_t>(), Type::int64},
    {nb::dtype<std::uint8_t>(), Type::uint8},
    {nb::dtype<std::uint16_t>(), Type::uint16},
    {nb::dtype<std::uint32_t>(), Type::uint32},
    {nb::dtype<std::uint64_t>(), Type::uint64},
    {nb::dtype<float>(), Type::float32},
    {nb::dtype<double>(), Type::float64},
    {nb::dtype<bool>(), Type::uint8},
}};

Type type_of(const Foreign& array) {
  for (const auto& [dtype, type] : number_types) {
    if (dtype == array.dtype()) return type;
  }
  throw UsageError("an array must hold integers, booleans, float32 or float64");
}

Matrix view_of(const Foreign& array) {
  if (array.ndim() != 1 && array.ndim() != 2) {
    throw UsageError("an array must have 1 or 2 dimensions, not " + std::to_string(array.ndim()));
  }
  const Type type = type_of(array);
  if (reinterpret_cast<std::uintptr_t>(array.data()) % width_of(type) != 0)
    throw UsageError("the array is not aligned in memory; pass a copy");
  return {.data = array.data(),
          .type = type,
          .rows = array.shape(0),
          .columns = array.ndim() == 2 ? array.shape(1) : 1,
          .row_stride = array.stride(0),
          .column_stride = array.ndim() == 2 ? array.stride(1) : 1,
          .device = device_of(array.device_type(), array.device_id()),
          .storage = std::make_shared<Foreign>(array)};
}

/// Takes a matrix that to_matrix made.
nb::object as_array(nb::pointer_and_handle<Matrix> self) {
  const Matrix& matrix = *self.p;
  const auto* entry =
      std::ranges::find(number_types, matrix.type, [](const auto& pair) { return pair.second; });
  return nb::ndarray<nb::array_api>(
             const_cast<void*>(matrix.data), {matrix.rows, matrix.columns}, self.h, {}, entry->first,
             matrix.device == Device::gpu ? nb::device::cuda::value : nb::device::cpu::value)
      .cast();
}

Type parse_real_type(std::string_view name) {
  for (const Type type : {Type::float32, Type::float64}) {
    if (name == name_of(type)) return type;
  }
  throw UsageError("dtype must be float32 or float64, not " + std::string(name));
}

template <class... Inputs>
Matrix convert(const ContextOptions& where, const MatrixOptions& options, const Inputs&... inputs) {
  const Context context = context_for(where);
  Matrix matrix;
  run_interruptibly([&] { matrix = to_matrix(context, inputs..., options); });
  return matrix;
}

}  // namespace

Device device_of(int kind, int number) {
  if (kind == nb::device::cpu::value || kind == nb::device::cuda_host::value) return Device::cpu;
  if ((kind == nb::device::cuda::value && number == 0) || kind == nb::device::cuda_managed::value)
    return Device::gpu;
  throw DeviceError("an array must lie in host memory or on the first CUDA GPU");
}

void bind_matrices(nb::module_& module) {
  nb::class_<MatrixOptions>(module, "MatrixOptions")
      .def(nb::init())
      .def_prop_rw(
          "dtype", [](const MatrixOptions& options) { return name_of(options.type); },
          [](MatrixOptions& options, std::string_view name) { options.type = parse_real_type(name); })
      .def_rw("missing", &MatrixOptions::missing)
      .def_rw("columns", &MatrixOptions::columns);

  nb::class_<Matrix>(module, "Matrix")
      .def("__init__",
           [](Matrix* self, nb::handle source) {
             Foreign array;
             if (!nb::try_cast(source, array, false)) {
               throw UsageError(std::string("an array must hold numbers in this machine's byte order, not ") +
                                nb::str(nb::getattr(source, "dtype", source.type())).c_str());
             }
             new (self) Matrix(view_of(array));
           })
      .def_ro("rows", &Matrix::rows)
      .def_ro("columns", &Matrix::columns)
      .def_rw("names", &Matrix::names)
      .def_prop_ro("dtype", [](const Matrix& matrix) { return name_of(matrix.type); })
      .def_prop_ro("device", [](const Matrix& matrix) { return name_of(matrix.device); })
      .def("shares_memory_with", [](const Matrix& a, const Matrix& b) { return a.storage == b.storage; })
      .def("as_array", as_array, nb::sig("def as_array(self) -> typing.Any"));

  module.def("convert_matrix", convert<Matrix>);
  module.def("convert_tables", [](const ContextOptions& where, const MatrixOptions& options,
                                  const std::vector<Table>& batches) {
    return convert(where, options, batches.at(0).schema(), batches);
  });
}

}  // namespace wiremill::python
