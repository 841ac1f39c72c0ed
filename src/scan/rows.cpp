#include "scan/rows.hpp"

#include <bit>
#include <utility>

#include "core/text.hpp"

namespace wiremill::scanning {
namespace {

struct Texts {
  std::string bytes;
  std::vector<i32> offsets{0};

  void end_row() { offsets.push_back(static_cast<i32>(bytes.size())); }
  [[nodiscard]] Column column() const { return {.values = bytes.data(), .offsets = offsets.data()}; }
};

void add_bit(std::vector<u8>& bits, std::size_t row, bool is_set) {
  bits.resize(round_up(row / 8 + 1, sizeof(u64)));
  if (is_set) bits[row / 8] |= 1U << row % 8;
}

}  // namespace

struct RowBuilder::Columns {
  Texts paths;
  Texts labels;
  std::vector<u64> numbers;
  std::array<std::vector<AddressBytes>, 2> addresses;
  std::array<std::vector<u16>, 2> ports;
  std::vector<u8> protocols;
  std::vector<Nanoseconds> times;
  std::vector<u8> in_traffic;
  std::vector<u8> has_time;
};

std::shared_ptr<const Schema> schema_of(RowKind kind) {
  const Field path{.name = "path", .type = Type::text};
  const Field pattern{.name = "pattern", .type = Type::text};
  if (kind == RowKind::count)
    return std::make_shared<Schema>(Schema{path, pattern, {.name = "count", .type = Type::int64}});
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
  return std::make_shared<Schema>(std::move(schema));
}

RowBuilder::RowBuilder(RowKind kind, std::shared_ptr<const Schema> schema, const PatternList& patterns)
    : kind_(kind), schema_(std::move(schema)), patterns_(patterns) {}

void RowBuilder::set_path(std::string_view path) {
  path_.clear();
  const bool is_text = is_utf8(path);
  for (const u8 byte : path) {
    if (is_text || byte < 0x80) {
      path_ += static_cast<char>(byte);
    } else {
      path_ += "\\x00";
      write_hex(&path_[path_.size() - 2], byte);
    }
  }
}

void RowBuilder::add(u64 number, u32 pattern, const std::optional<Origin>& origin) {
  constexpr std::size_t max_text_bytes = std::size_t{16} << 20;
  if (!columns_) columns_ = std::make_shared<Columns>();
  Columns& columns = *columns_;
  const std::size_t row = columns.numbers.size();
  columns.numbers.push_back(number);
  columns.paths.bytes += path_;
  columns.paths.end_row();
  patterns_.append_label(columns.labels.bytes, pattern);
  columns.labels.end_row();
  if (kind_ == RowKind::match_in_traffic) {
    const packet::FlowKey key = origin ? *origin->key : packet::FlowKey{};
    for (const u8 side : {0, 1}) {
      columns.addresses[side].push_back(std::bit_cast<AddressBytes>(key.address[side]));
      columns.ports[side].push_back(key.port(side));
    }
    columns.protocols.push_back(key.protocol());
    columns.times.push_back(origin ? origin->time : 0);
    add_bit(columns.in_traffic, row, origin.has_value());
    add_bit(columns.has_time, row, origin && origin->time != no_time);
  }
  if (columns.paths.bytes.size() + columns.labels.bytes.size() >= max_text_bytes) close_table();
}

void RowBuilder::close_table() {
  if (!columns_) return;
  const Columns& own = *columns_;
  std::vector<Column> columns{own.paths.column(), {.values = own.numbers.data()}, own.labels.column()};
  if (kind_ == RowKind::count) std::swap(columns[1], columns[2]);
  if (kind_ == RowKind::match_in_traffic) {
    for (const void* values : std::initializer_list<const void*>{own.addresses[0].data(), own.ports[0].data(),
                                                                 own.addresses[1].data(), own.ports[1].data(),
                                                                 own.protocols.data()})
      columns.push_back({.values = values, .validity = own.in_traffic.data()});
    columns.push_back({.values = own.times.data(), .validity = own.has_time.data()});
  }
  tables_.emplace_back(schema_, own.numbers.size(), std::move(columns), std::exchange(columns_, nullptr));
}

std::vector<Table> RowBuilder::finish() {
  close_table();
  return std::exchange(tables_, {});
}

}  // namespace wiremill::scanning
