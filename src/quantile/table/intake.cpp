#include "quantile/table/intake.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"

namespace wiremill::quantile {
namespace {

/// Refuses the typed times that would be misread. Those in text are judged cell by cell.
void check_typed_times(const Table& first, std::size_t place, const QuantileOptions& options) {
  const Field& field = first.schema()[place];
  if (field.type == Type::local_time && !options.timezone.empty())
    throw UsageError(
        fmt::format("the option timezone applies only to text: give the timestamps of column '{}' their zone",
                    field.name));
  if (!is_number(field.type)) return;
  std::size_t row = 0;
  while (row < first.rows() && !first.column(place).has_value(row)) ++row;
  if (row == first.rows()) return;
  const std::string number = text_of_value(field, first.column(place), row);
  if (is_packed_date(std::string_view(number).substr(0, number.find('.'))))
    throw FormatError(fmt::format("column '{}': '{}' {}", field.name, number, unclear_time_number));
}

}  // namespace

/// The rows of one slice.
struct Intake::Part {
  const Batch* batch;
  std::size_t first;
  std::size_t rows;
  /// Times, and later panes.
  std::vector<i64> times;
  /// Of its own rows, and later of those before them.
  Nanoseconds latest = no_pane;
  u64 rows_late = 0;
  u64 rows_without_time = 0;
  std::vector<Seen> seen;
  Slice slice;
  std::exception_ptr failure;
};

void Intake::Seen::add(const Values& values) {
  const std::span integers(static_cast<const i64*>(values.column.values),
                           values.type == Type::int64 ? values.count : 0);
  add(Seen{.type = values.type,
           .has_negatives = std::ranges::any_of(integers, [](i64 value) { return value < 0; })});
}

/// Only text changes its type on the way: from int64 to any other, and from uint64 to float64.
void Intake::Seen::add(const Seen& other) {
  has_negatives = has_negatives || other.has_negatives;
  if (type != Type::float64 && other.type != Type::int64) type = other.type;
  if (type == Type::uint64 && has_negatives) type = Type::float64;
}

Intake::Intake(ThreadPool& pool, const Table& first, Roles roles, const QuantileOptions& options,
               const std::optional<Windows>& windows, QuantileStats& stats)
    : pool_(pool),
      roles_(std::move(roles)),
      windows_(windows),
      stats_(stats),
      slicers_(pool.worker_slots(), Slicer(random_hash_seed())) {
  if (options.columns.empty() && first.rows() != 0) roles_.choose_text(first);
  std::vector<std::size_t> number_columns;
  for (const std::size_t place : roles_.values) {
    const Field& field = first.schema()[place];
    const bool is_text = field.type == Type::text;
    const bool has_times =
        is_text ? kind_of_cells(first.column(place), first.rows()) == CellKind::time : is_time(field.type);
    if (has_times && !stats.is_exact)
      throw UsageError(
          fmt::format("column '{}' holds times, for which a sketch's relative error would be months: "
                      "ask for exact quantiles, without windows",
                      field.name));
    (has_times ? time_columns_ : number_columns).push_back(place);
    seen_.push_back({.type = is_text ? Type::int64 : field.type});
  }
  std::vector<std::size_t> all_times = time_columns_;
  if (roles_.time) all_times.push_back(*roles_.time);
  for (const std::size_t place : all_times) check_typed_times(first, place, options);
  cells_.emplace(first, number_columns, all_times, options.decimal, options.timezone);
  if (!roles_.time) return;
  const Type type = first.schema()[*roles_.time].type;
  if (type == Type::local_time ||
      (type == Type::text && cells_->times(first.column(*roles_.time), 0).type == Type::local_time))
    time_type_ = Type::local_time;
}

std::vector<Type> Intake::value_types() const {
  std::vector<Type> types(seen_.size());
  std::ranges::transform(seen_, types.begin(), &Seen::type);
  return types;
}

Intake::Typed Intake::read(const Part& part, std::size_t column, bool as_times) const {
  const Table& table = part.batch->table;
  const Field& field = table.schema()[column];
  const Piece whole{.values = {.column = table.column(column), .type = field.type, .count = table.rows()}};
  Values values = whole.slice(part.first, part.rows).values;
  if (field.type != Type::text) {
    // Other columns must not be kept alive for the sake of this one.
    const bool may_stay = table.schema().size() == roles_.values.size() || !stats_.is_exact;
    return {.values = values, .storage = may_stay ? std::make_shared<Table>(table) : nullptr};
  }
  values.column.values = table.column(column).values;
  values.column.offsets += part.first;
  try {
    const CellReader& cells = *cells_;  // NOLINT(bugprone-unchecked-optional-access)
    const TypedCells typed =
        as_times ? cells.times(values.column, part.rows) : cells.numbers(values.column, part.rows);
    return {.values = {.column = typed.column, .type = typed.type, .count = part.rows},
            .storage = typed.storage};
  } catch (const BadCell& cell) {
    const std::string& file = part.batch->file;
    throw FormatError(fmt::format("{}{}row {}, column '{}': {}", file, file.empty() ? "" : ": ",
                                  part.batch->row_number(part.first + cell.row), field.name, cell.what()));
  }
}

void Intake::find_times(Part& part) const {
  part.times = roles_.time ? times_of(read(part, *roles_.time, true).values)
                           : std::vector(part.rows, part.batch->arrival);
  part.latest = std::ranges::max(part.times);
  part.rows_without_time = std::ranges::count(part.times, no_pane);
}

void Intake::make_slice(Part& part, Slicer& slicer) const {
  if (windows_) part.rows_late = windows_->place(part.times, part.latest);
  part.slice = slicer.start(part.batch->table, roles_.keys, part.first, part.rows, part.times);
  part.times = std::vector<i64>();
  for (const std::size_t column : roles_.values) {
    const Typed typed = read(part, column, std::ranges::count(time_columns_, column) != 0);
    Seen& seen = part.seen.emplace_back();
    if (part.batch->table.schema()[column].type == Type::text) seen.add(typed.values);
    slicer.add_column(part.slice, {.piece = piece_of(typed.values), .storage = typed.storage});
  }
}

/// Of several bad cells, the same one is always reported.
void Intake::for_each_part(std::vector<Part>& parts, const std::function<void(Part&, unsigned)>& work) {
  pool_.for_each(parts.size(), [&](std::size_t index, unsigned worker) {
    try {
      work(parts[index], worker);
    } catch (const FormatError&) {
      parts[index].failure = std::current_exception();
    }
  });
  for (const Part& part : parts) {
    if (part.failure) std::rethrow_exception(part.failure);
  }
}

std::vector<Slice> Intake::take(std::span<const Batch> batches) {
  std::vector<Part> parts;
  for (const Batch& batch : batches) {
    for (std::size_t first = 0; first < batch.table.rows(); first += slice_rows)
      parts.push_back(
          {.batch = &batch, .first = first, .rows = smaller(slice_rows, batch.table.rows() - first)});
  }
  if (windows_) for_each_part(parts, [&](Part& part, unsigned) { find_times(part); });
  for (Part& part : parts) advance_to(std::exchange(part.latest, latest_));
  for_each_part(parts, [&](Part& part, unsigned worker) { make_slice(part, slicers_[worker]); });

  std::vector<Slice> slices;
  slices.reserve(parts.size());
  for (Part& part : parts) {
    stats_.rows_read += part.rows;
    stats_.rows_late += part.rows_late;
    stats_.rows_without_time += part.rows_without_time;
    for (std::size_t column = 0; column < seen_.size(); ++column) seen_[column].add(part.seen[column]);
    slices.push_back(std::move(part.slice));
  }
  return slices;
}

}  // namespace wiremill::quantile
