#include "flow/annotator.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "core/text.hpp"
#include "names/bytes.hpp"
#include "names/community_id.hpp"

namespace wiremill::flow {
namespace {

constexpr std::string_view cicflowmeters_label = "NeedManualLabel";

/// Enough for any text that comes from a row's Basics.
constexpr std::size_t short_bytes = 2 * max_address_bytes + 20;

AddressBytes bytes_of(const packet::Address& address) { return std::bit_cast<AddressBytes>(address); }

char* write_flow_id(char* out, const Basics& row) {
  for (const packet::Address& address : row.address) {
    out = write_address(out, bytes_of(address));
    *out++ = '-';
  }
  return fmt::format_to(out, FMT_COMPILE("{}-{}-{}"), row.port[0], row.port[1], row.protocol);
}

/// Like Java, it leaves out a fraction's last three digits, or all six, if they are zeros.
char* write_cic_time(char* out, Nanoseconds time) {
  constexpr std::size_t date_bytes = 10;
  constexpr std::size_t to_seconds = 19;
  write_time(out, time);
  out[date_bytes] = ' ';
  if (time % one_second == 0) return out + to_seconds;
  return out + to_seconds + (time % nfstream::millisecond == 0 ? 4 : 7);
}

char* write_mac(char* out, const std::array<u8, 6>& address, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; ++at) {
    if (at != 0) *out++ = ':';
    out = write_hex(out, address[at]);
  }
  return out;
}

char* write_community_id(char* out, const Basics& row) {
  // Where the key has lost what the ID needs, there is none.
  const bool icmp = packet::protocol::is_icmp(row.protocol);
  if (icmp ? !row.has_icmp_header
           : row.protocol == packet::protocol::sctp && row.port == std::array<u16, 2>{})
    return out;
  const u8 sender = row.opener;
  return names::write_community_id(out, {.address = {row.address[sender], row.address[sender ^ 1]},
                                         .port = {row.port[sender], row.port[sender ^ 1]},
                                         .icmp_type_and_code = row.icmp_type_and_code,
                                         .protocol = row.protocol,
                                         .ip_version = row.ip_version});
}

}  // namespace

Annotator::Annotator(Resources& resources, const FlowSchema& schema, NameBook& names,
                     std::shared_ptr<const LabelSchedule> labels)
    : resources_(resources), schema_(schema), book_(names), labels_(std::move(labels)) {
  if (labels_) {
    for (const LabelRule& rule : labels_->rules()) label_texts_.emplace_back(rule.label);
  }
  label_texts_.push_back(labels_ ? labels_->default_label() : cicflowmeters_label);
  label_counts_.resize(label_texts_.size());
}

Speller Annotator::speller_for(Derived kind, const Basics* rows, const RowNames* names) const {
  const auto from_basics = [rows](auto write) -> Speller {
    return {.max_bytes = short_bytes,
            .write = [=](char* out, std::size_t row) { return write(out, rows[row]); }};
  };
  switch (kind) {
    case Derived::flow_id: return from_basics(write_flow_id);
    case Derived::cic_time:
      return from_basics([](char* out, const Basics& row) { return write_cic_time(out, row.start); });
    case Derived::src_mac:
      return from_basics([](char* out, const Basics& row) { return write_mac(out, row.link.source, 6); });
    case Derived::src_oui:
      return from_basics([](char* out, const Basics& row) { return write_mac(out, row.link.source, 3); });
    case Derived::dst_mac:
      return from_basics(
          [](char* out, const Basics& row) { return write_mac(out, row.link.destination, 6); });
    case Derived::dst_oui:
      return from_basics(
          [](char* out, const Basics& row) { return write_mac(out, row.link.destination, 3); });
    case Derived::community_id: return from_basics(write_community_id);
    case Derived::server_name:
    case Derived::alpn:
    case Derived::ja4:
    case Derived::dns_query:
    case Derived::http_host:
      return {.max_bytes = names::max_escaped_bytes, .write = [=](char* out, std::size_t row) {
                return std::ranges::copy(names[row].of(kind), out).out;
              }};
    default:
      return {.max_bytes = std::ranges::max(label_texts_, {}, &std::string_view::size).size(),
              .write = [this](char* out, std::size_t row) {
                return std::ranges::copy(label_texts_[rules_[row]], out).out;
              }};
  }
}

Table Annotator::annotate(const Table& raw) {
  constexpr std::size_t piece_rows = 1024;
  const std::size_t count = raw.rows();
  const auto* rows = static_cast<const Basics*>(raw.column(raw.schema().size() - 1).values);
  const RowNames* names = schema_.needs_names() ? book_.take({rows, count}).data() : nullptr;
  rules_.resize(count);
  resources_.pool.for_each(labels_ ? divide_up(count, piece_rows) : 0, [&](std::size_t piece, unsigned) {
    for (std::size_t at = piece * piece_rows; at < smaller(count, (piece + 1) * piece_rows); ++at) {
      const Basics& row = rows[at];

      rules_[at] = labels_->first_match({.address = {bytes_of(row.address[0]), bytes_of(row.address[1])},
                                         .port = row.port,
                                         .protocol = row.protocol,
                                         .start = row.start,
                                         .end = row.end});
    }
  });
  for (std::size_t at = 0; labels_ && at < count; ++at) ++label_counts_[rules_[at]];

  struct Storage {
    Table raw;
    TextColumns texts;
    std::vector<i64> row_numbers;
  };
  const Schema& fields = *schema_.schema();
  std::vector<Speller> spellers;
  for (std::size_t index = 0; index < fields.size(); ++index) {
    if (fields[index].type != Type::text) continue;
    spellers.push_back(speller_for(std::get<Derived>(schema_.sources()[index]), rows, names));
    spellers.back().empty_is_null = fields[index].nullable;
  }
  const auto storage =
      std::make_shared<Storage>(Storage{.raw = raw, .texts = spell_columns(resources_, count, spellers)});

  std::vector<Column> columns;
  auto text = storage->texts.columns.begin();
  for (const FlowSchema::Source& source : schema_.sources()) {
    if (const auto* index = std::get_if<std::size_t>(&source)) {
      columns.push_back(raw.column(*index));
    } else if (std::get<Derived>(source) == Derived::row_number) {
      storage->row_numbers.resize(count);
      std::iota(storage->row_numbers.begin(), storage->row_numbers.end(), rows_before_);
      columns.push_back({.values = storage->row_numbers.data()});
    } else {
      columns.push_back(*text++);
    }
  }
  rows_before_ += static_cast<i64>(count);
  return {schema_.schema(), count, std::move(columns), storage};
}

}  // namespace wiremill::flow
