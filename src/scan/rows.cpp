#include "scan/rows.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/prefetch.hpp"
#include "core/text.hpp"

namespace wiremill::scanning {
namespace {

/// Of a row, without its texts.
constexpr std::size_t plain_row_bytes = 16;
constexpr std::size_t traffic_row_bytes = 62;

Schema schema_of(RowKind kind) {
  const Field path{.name = "path", .type = Type::text};
  const Field pattern{.name = "pattern", .type = Type::text};
  if (kind == RowKind::count) return {path, pattern, {.name = "count", .type = Type::int64}};
  Schema schema{path, {.name = "offset", .type = Type::int64}, pattern};
  if (kind == RowKind::match_in_traffic) {
    for (const auto& [name, type] : {std::pair("src_ip", Type::address),
                                     {"src_port", Type::uint16},
                                     {"dst_ip", Type::address},
                                     {"dst_port", Type::uint16},
                                     {"protocol", Type::uint8},
                                     {"time", Type::timestamp}})
      schema.push_back({.name = name, .type = type, .nullable = true});
  }
  return schema;
}

/// Fills one block with arrays, each on a cache line of its own.
class Filler {
 public:
  static constexpr std::size_t most_padding = 16 * cache_line_bytes;

  explicit Filler(std::byte* memory) : next_(memory) {}

  template <class T>
  T* take(std::size_t count) {
    return reinterpret_cast<T*>(std::exchange(next_, next_ + round_up(count * sizeof(T), cache_line_bytes)));
  }

  template <class Item, class Get>
  const void* values(std::span<const Item> items, Get get) {
    auto* const out = take<std::remove_cvref_t<std::invoke_result_t<Get, Item>>>(items.size());
    std::ranges::transform(items, out, get);
    return out;
  }

  /// write(row, to) returns the end of its text, and has a label's slack beyond it.
  template <class Write>
  Column texts(std::span<const Row> rows, std::size_t bytes, Write write) {
    i32* const offsets = take<i32>(rows.size() + 1);
    char* const text = take<char>(bytes + PatternList::label_slack);
    char* end = text;
    offsets[0] = 0;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      prefetch_ahead(end, 1024);
      end = write(rows[row], end);
      offsets[row + 1] = static_cast<i32>(end - text);
    }
    return {.values = text, .offsets = offsets};
  }

  template <class Condition>
  const u8* bits(std::span<const Origin> origins, Condition condition) {
    const std::size_t bytes = round_up(divide_up(origins.size(), 8), sizeof(u64));
    u8* const out = take<u8>(bytes);
    std::fill_n(out, bytes, 0);
    for (std::size_t row = 0; row < origins.size(); ++row)
      out[row / 8] |= u32{condition(origins[row])} << row % 8;
    return out;
  }

 private:
  std::byte* next_;
};

void add_traffic_columns(std::span<const Origin> origins, Filler& filler, std::vector<Column>& columns) {
  static constexpr packet::FlowKey none{};
  const u8* const in_traffic =
      filler.bits(origins, [](const Origin& origin) { return origin.key != nullptr; });
  const auto add = [&](auto get) {
    const auto of_key = [&](const Origin& origin) { return get(origin.key != nullptr ? *origin.key : none); };
    columns.push_back({.values = filler.values(origins, of_key), .validity = in_traffic});
  };
  for (const u8 side : {0, 1}) {
    add([side](const packet::FlowKey& key) { return std::bit_cast<AddressBytes>(key.address[side]); });
    add([side](const packet::FlowKey& key) -> u16 { return key.port(side); });
  }
  add([](const packet::FlowKey& key) -> u8 { return key.protocol(); });
  columns.push_back(
      {.values = filler.values(origins, &Origin::time),
       .validity = filler.bits(origins, [](const Origin& origin) { return origin.time != no_time; })});
}

}  // namespace

TableMaker::TableMaker(RowKind kind, const PatternList& patterns, std::span<const Input> inputs,
                       MemoryPool& memory)
    : kind_(kind), schema_(std::make_shared<Schema>(schema_of(kind))), patterns_(patterns), memory_(memory) {
  constexpr std::size_t most_table_bytes = std::size_t{24} << 20;
  std::size_t longest_path = 0;
  for (const Input& input : inputs) {
    path_ends_.push_back((paths_ += as_utf8(input.name)).size());
    longest_path = larger(longest_path, path_of(path_ends_.size() - 2).size());
  }
  paths_.append(PatternList::label_slack, '\0');
  most_rows_ = most_table_bytes / (traffic_row_bytes + longest_path + patterns.longest_label());
}

Table TableMaker::make(std::span<const Row> rows, std::span<const Origin> origins) const {
  std::size_t path_bytes = 0;
  std::size_t label_bytes = 0;
  for (const Row& row : rows) {
    path_bytes += path_of(row.input).size();
    label_bytes += patterns_.label_size(row.pattern);
  }
  Block block = memory_.allocate(path_bytes + label_bytes + Filler::most_padding +
                                 rows.size() * (origins.empty() ? plain_row_bytes : traffic_row_bytes));
  Filler filler(block.get());
  std::vector<Column> columns{
      filler.texts(rows, path_bytes,
                   [&](const Row& row, char* to) {
                     return copy_with_slack<PatternList::label_slack>(path_of(row.input), paths_, to);
                   }),
      {.values = filler.values(rows, &Row::number)},
      filler.texts(rows, label_bytes, [&](const Row& row, char* to) {
        constexpr std::ptrdiff_t ahead = 16;
        prefetch(*patterns_.bytes((&row)[smaller(ahead, &rows.back() - &row)].pattern).data());
        return patterns_.write_label(row.pattern, to);
      })};
  if (kind_ == RowKind::count) std::swap(columns[1], columns[2]);
  if (kind_ == RowKind::match_in_traffic) add_traffic_columns(origins, filler, columns);
  return {schema_, rows.size(), std::move(columns), std::move(block)};
}

}  // namespace wiremill::scanning
