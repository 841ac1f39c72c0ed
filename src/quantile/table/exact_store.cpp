#include "quantile/table/exact_store.hpp"

#include <utility>

#include "quantile/answers.hpp"

namespace wiremill::quantile {
namespace {

std::size_t bytes_of(const Values& values) { return values.count * width_of(values.type); }

template <class To>
bool holds_exactly(const Number& number) {
  const auto holds = []<class From>(From value) {
    if constexpr (std::is_same_v<From, std::monostate> || std::is_same_v<From, To>) {
      return true;
    } else if constexpr (std::is_same_v<From, double>) {
      return false;
    } else if constexpr (std::is_same_v<To, double>) {
      return static_cast<long double>(static_cast<double>(value)) == static_cast<long double>(value);
    } else {
      return std::in_range<To>(value);
    }
  };
  return std::visit(holds, number);
}

}  // namespace

void ExactStore::add(std::vector<Slice> slices) {
  groups_.number(slices);
  const std::size_t first_new = slices_.size();
  std::size_t first_spilled = first_new;
  for (Slice& slice : slices) {
    for (const SliceColumn& column : slice.columns)
      bytes_held_ += bytes_of(column.values.values) + column.segments.size() * sizeof(Segment);
    if (bytes_held_ <= options_.memory_bytes) ++first_spilled;
    slices_.push_back(std::move(slice));
  }
  if (first_spilled != slices_.size() && !file_) file_.emplace();
  options_.resources.pool.for_each(slices_.size() - first_spilled, [&](std::size_t index, unsigned) {
    spill(slices_[first_spilled + index]);
  });
}

void ExactStore::spill(Slice& slice) {
  SpillFile& file = *file_;  // NOLINT(bugprone-unchecked-optional-access)
  for (SliceColumn& column : slice.columns) {
    Values& values = column.values.values;
    column.values.offset =
        file.append({static_cast<const std::byte*>(values.column.values), bytes_of(values)});
    column.values.file = &file;
    column.segments_offset = file.append(std::as_bytes(std::span(column.segments)));
    values.column = {};
    column.storage.reset();
    column.segments = std::vector<Segment>();
  }
}

void ExactStore::finish(std::span<const Type> types, std::span<const Quantile> quantiles,
                        Interpolation interpolation) {
  types_.assign(types.begin(), types.end());
  quantiles_ = quantiles.size();
  options_.resources.pool.for_each(shards, [&](std::size_t shard, unsigned) {
    answers_[shard].counts.resize(groups_.size(shard) * types.size());
    answers_[shard].values.resize(answers_[shard].counts.size() * quantiles_);
  });
  const auto answer = [&](GroupId id, std::size_t column, const auto& find) {
    const std::size_t at = id.number * types.size() + column;
    Answers& answers = answers_[id.shard];
    answers.counts[at] = find(std::span(answers.values).subspan(at * quantiles_, quantiles_));
  };

  GroupVisitor visitor{.large_count = large_count_, .memory_bytes = options_.memory_bytes / 2};
  for (const Type type : types) visitor.types.push_back(working_type(type));
  BackendOptions alone = options_;
  alone.is_one_thread = true;
  visitor.on_gathered = [&](u32 shard, std::size_t column) {
    return [&, shard, column, answerer = Answerer(quantiles, interpolation, types[column])](
               u32 number, void* values, std::size_t count) mutable {
      const Type type = visitor.types[column];
      answer({.shard = shard, .number = number}, column, [&](std::span<Number> out) {
        if (count <= most_selected_in_place)
          return visit_working(type, [&]<class T>(T) {
            return answerer.answer(std::span(static_cast<T*>(values), count), out);
          });
        const Piece piece{.values = {.column = {.values = values}, .type = type, .count = count}};
        return answerer.answer(*make_cpu_backend(alone), Series({&piece, 1}, type), out);
      });
    };
  };
  visitor.on_large = [&](GroupId id, std::size_t column, const Series& series) {
    answer(id, column, [&](std::span<Number> out) {
      return Answerer(quantiles, interpolation, types[column]).answer(backend_, series, out);
    });
  };
  visit_groups(options_, groups_, slices_, visitor);
  slices_ = std::vector<Slice>();
  order_ = groups_.in_order();
  for (Type& type : types_) {
    if (!is_time(type)) type = interpolation == Interpolation::linear ? Type::float64 : working_type(type);
  }
}

ValueCounts ExactStore::counts_of(GroupId id, std::size_t column) const {
  return with_nulls(answers_[id.shard].counts[id.number * types_.size() + column], groups_.rows(id));
}

ValueCounts ExactStore::counts_of(std::size_t column) const {
  ValueCounts sum;
  for (u32 shard = 0; shard < shards; ++shard) {
    for (u32 number = 0; number < groups_.size(shard); ++number)
      sum += counts_of({.shard = shard, .number = number}, column);
  }
  return sum;
}

Type ExactStore::value_type() const {
  if (std::ranges::any_of(types_, is_time))
    return std::ranges::count(types_, types_[0]) == std::ssize(types_) ? types_[0] : Type::text;
  const auto all_answers = [&](bool (*test)(const Number&)) {
    return std::ranges::all_of(
        answers_, [&](const Answers& answers) { return std::ranges::all_of(answers.values, test); });
  };
  if (std::ranges::all_of(types_, [](Type type) { return type == Type::int64 || type == Type::uint64; })) {
    if (all_answers(holds_exactly<i64>)) return Type::int64;
    if (all_answers(holds_exactly<u64>)) return Type::uint64;
  }
  return all_answers(holds_exactly<double>) ? Type::float64 : Type::text;
}

void ExactStore::write(std::size_t group, RowWriter& rows) const {
  const GroupId id = order_[group];
  rows.start_group(groups_.key(id));
  const Number* value = &answers_[id.shard].values[id.number * types_.size() * quantiles_];
  for (std::size_t column = 0; column < types_.size(); ++column) {
    rows.start_column(column, types_[column], counts_of(id, column));
    for (std::size_t quantile = 0; quantile < quantiles_; ++quantile) rows.add(*value++, 0);
  }
}

}  // namespace wiremill::quantile
