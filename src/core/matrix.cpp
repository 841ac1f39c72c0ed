#include "wiremill/matrix.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "core/gather.hpp"
#include "core/placement.hpp"

namespace wiremill {
namespace {

/// Writes a few rows at a time, so that they stay in cache while one column after the other is filled in.
template <class To>
void gather_rows(const StridedColumn* sources, std::size_t begin, std::size_t end, const Gather& job,
                 To* out) {
  const std::size_t columns = job.columns;
  const auto step = larger<std::size_t>(16, (std::size_t{128} << 10) / (columns * sizeof(To)));
  const auto missing = static_cast<To>(job.missing);
  for (std::size_t first = begin; first < end; first += step) {
    const std::size_t last = smaller(end, first + step);
    for (std::size_t column = 0; column < columns; ++column) {
      const StridedColumn source = sources[column];
      visit_number(source.type, [&]<class From>(From) {
        for (std::size_t row = first; row < last; ++row)
          out[row * columns + column] = source.read<From>(row, missing);
      });
    }
  }
}

template <class To>
void gather_on_host(ThreadPool& pool, const Gather& job) {
  // About a huge page each, so that threads do not fault on the same one.
  const std::size_t piece_rows = divide_up(huge_page_bytes, job.columns * sizeof(To));
  std::vector<std::pair<std::size_t, std::size_t>> pieces;
  for (std::size_t part = 0; part < job.parts.size(); ++part) {
    for (std::size_t row = 0; row < job.parts[part].rows; row += piece_rows) pieces.emplace_back(part, row);
  }
  pool.for_each(pieces.size(), [&](std::size_t index, unsigned) {
    const auto [part, row] = pieces[index];
    gather_rows(&job.sources[part * job.columns], row, smaller(job.parts[part].rows, row + piece_rows), job,
                static_cast<To*>(job.out) + job.parts[part].first_row * job.columns);
  });
}

/// Gives `matrix`, whose shape and device are set, its contents.
void fill(Resources& resources, Matrix& matrix, std::span<const GatherPart> parts,
          std::span<const StridedColumn> sources, const MatrixOptions& options) {
  if (options.type != Type::float32 && options.type != Type::float64)
    throw UsageError(fmt::format("a matrix is made as float32 or float64, not {}", name_of(options.type)));
  const Block block =
      allocate_on(matrix.device, resources, matrix.rows * matrix.columns * width_of(options.type));
  matrix.data = block.get();
  matrix.storage = block;
  matrix.type = options.type;
  matrix.row_stride = static_cast<std::ptrdiff_t>(matrix.columns);
  matrix.column_stride = 1;
  if (matrix.rows == 0 || matrix.columns == 0) return;
  const Gather job{.parts = parts,
                   .sources = sources,
                   .columns = matrix.columns,
                   .type = options.type,
                   .missing = options.missing,
                   .out = block.get()};
  if (matrix.device == Device::cpu) {
    (options.type == Type::float32 ? gather_on_host<float> : gather_on_host<double>)(resources.pool, job);
  } else {
#ifdef WIREMILL_WITH_CUDA
    cuda::gather(job);
#endif
  }
}

Matrix placed(const Context& context, Matrix matrix) {
  const Device wanted = context.options().device;
  if (wanted == Device::automatic || wanted == matrix.device) return matrix;
  const Block block =
      copy_to(wanted, context.resources(), matrix.data, matrix.rows * matrix.columns * width_of(matrix.type));
  matrix.data = block.get();
  matrix.storage = block;
  matrix.device = wanted;
  return matrix;
}

std::vector<std::size_t> choose_columns(const Schema& schema, const std::vector<std::string>& names) {
  std::vector<std::size_t> chosen;
  for (const std::string& name : names) {
    const Type type = schema[chosen.emplace_back(index_of(schema, name))].type;
    if (!is_number(type))
      throw UsageError(fmt::format("column '{}' is {}, not a number", name, name_of(type)));
  }
  for (std::size_t index = 0; names.empty() && index < schema.size(); ++index) {
    if (is_number(schema[index].type)) chosen.push_back(index);
  }
  if (chosen.empty()) throw UsageError("no column holds numbers");
  return chosen;
}

void add_items(const Field& field, Column column, std::vector<StridedColumn>& sources) {
  const u32 items = larger(field.list_size, 1U);
  for (u32 item = 0; item < items; ++item) {
    sources.push_back({.column = column, .stride = items, .type = field.type});
    column.values = static_cast<const std::byte*>(column.values) + width_of(field.type);
  }
}

}  // namespace

Matrix to_matrix(const Context& context, const Schema& schema, std::span<const Table> batches,
                 const MatrixOptions& options) {
  const std::vector<std::size_t> chosen = choose_columns(schema, options.columns);
  Matrix matrix{.device = batches.empty() ? Device::cpu : batches[0].device()};
  for (const std::size_t index : chosen) {
    const Field& field = schema[index];
    if (field.list_size == 0) matrix.names.push_back(field.name);
    for (u32 item = 0; item < field.list_size; ++item)
      matrix.names.push_back(fmt::format("{}[{}]", field.name, item));
  }
  matrix.columns = matrix.names.size();

  std::vector<GatherPart> parts;
  std::vector<StridedColumn> sources;
  for (const Table& batch : batches) {
    if (batch.schema() != schema || batch.device() != matrix.device)
      throw UsageError("the batches differ in their schema or their device");
    parts.push_back(
        {.first_row = std::exchange(matrix.rows, matrix.rows + batch.rows()), .rows = batch.rows()});
    for (const std::size_t index : chosen) add_items(schema[index], batch.column(index), sources);
  }
  fill(context.resources(), matrix, parts, sources, options);
  return placed(context, std::move(matrix));
}

Matrix to_matrix(const Context& context, const Matrix& input, const MatrixOptions& options) {
  if (!options.columns.empty()) throw UsageError("only a table has columns to choose by name");
  if (!is_number(input.type))
    throw UsageError(fmt::format("a matrix holds numbers, not {}", name_of(input.type)));
  if (input.device == Device::gpu) wait_for_gpu_input();
  const bool packed = (input.columns <= 1 || input.column_stride == 1) &&
                      (input.rows <= 1 || std::cmp_equal(input.row_stride, input.columns));
  Matrix matrix = input;
  if (!packed || input.type != options.type || !std::isnan(options.missing)) {
    std::vector<StridedColumn> sources;
    const std::ptrdiff_t step = input.column_stride * static_cast<std::ptrdiff_t>(width_of(input.type));
    for (std::ptrdiff_t column = 0; std::cmp_less(column, input.columns); ++column) {
      sources.push_back({.column = {.values = static_cast<const std::byte*>(input.data) + column * step},
                         .stride = input.row_stride,
                         .type = input.type});
    }
    const GatherPart whole{.first_row = 0, .rows = input.rows};
    fill(context.resources(), matrix, {&whole, 1}, sources, options);
  }
  return placed(context, std::move(matrix));
}

}  // namespace wiremill
