#include "flow/schema.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "core/types.hpp"

namespace wiremill::flow {
namespace {

Type type_of(i8 /*value*/) { return Type::int8; }
Type type_of(i16 /*value*/) { return Type::int16; }
Type type_of(i32 /*value*/) { return Type::int32; }
Type type_of(i64 /*value*/) { return Type::int64; }
Type type_of(double /*value*/) { return Type::float64; }
Type type_of(Timestamp /*value*/) { return Type::timestamp; }
Type type_of(packet::Address /*value*/) { return Type::address; }
Type type_of(EndLabel /*value*/) { return Type::label; }
Type type_of(Derived kind) { return kind == Derived::row_number ? Type::int64 : Type::text; }

/// A column that a layout can have.
struct Offer {
  Field field;
  std::size_t visit_index;
  u8 work;
  std::optional<Derived> derived;
  bool is_list = false;
};

bool comes_from_payloads(Derived kind) { return kind >= Derived::server_name && kind <= Derived::http_host; }
bool is_of_names(Derived kind) { return comes_from_payloads(kind) || kind == Derived::community_id; }
bool comes_from_link(Derived kind) { return kind >= Derived::src_mac && kind <= Derived::dst_oui; }

struct Catalogue {
  std::vector<Offer> offers;

  template <class T>
  void operator()(const Name& name, T value) {
    Offer offer{.field = {.name = std::string(name.scope) + name.stem + name.suffix, .type = type_of(value)},
                .visit_index = offers.size() + 1,
                .work = name.work};
    if constexpr (std::is_same_v<T, EndLabel>)
      offer.field.labels.assign(end_reason_names.begin(), end_reason_names.end());
    if constexpr (std::is_same_v<T, Derived>) {
      offer.derived = value;
      offer.field.nullable = is_of_names(value);
    }
    offers.push_back(std::move(offer));
  }

  template <class T>
  void operator()(const Name& name, Maybe<T> value) {
    (*this)(name, value.value);
    offers.back().field.nullable = true;
  }

  template <class Item>
  void operator()(const Name& name, const List<Item>& list) {
    (*this)(name, list.padding);
    offers.back().field.list_size = list.size;
    offers.back().is_list = true;
  }

  void operator()(const Name& /*name*/, const Row& /*row*/) {}
};

std::vector<Offer> offers_of(Convention convention, u32 steps) {
  Catalogue catalogue;
  const Flow flow{};
  for_convention(convention, [&](auto layout) { visit_row<layout.value>({.flow = flow}, steps, catalogue); });
  if (catalogue.offers.size() >= max_columns) throw std::logic_error("max_columns is too small");
  catalogue({.scope = "", .stem = "server_name"}, Derived::server_name);
  catalogue({.scope = "", .stem = "alpn"}, Derived::alpn);
  catalogue({.scope = "", .stem = "ja4"}, Derived::ja4);
  catalogue({.scope = "", .stem = "dns_query"}, Derived::dns_query);
  catalogue({.scope = "", .stem = "http_host"}, Derived::http_host);
  catalogue({.scope = "", .stem = "community_id"}, Derived::community_id);
  if (convention != Convention::cicflowmeter) catalogue({.scope = "", .stem = "label"}, Derived::label);
  return std::move(catalogue.offers);
}

/// The option that the column lacks, or nothing.
std::string_view missing_option(const Offer& offer, const FlowOptions& options, const Settings& settings) {
  const std::string& name = offer.field.name;
  if (offer.is_list && options.sequence == 0) return "sequence";
  if (name == "label" && !options.labels) return "labels";
  if (name == "tunnel_id" && options.layout == Layout::nfstream)
    return settings.decode.tunnels_by_kind ? "" : "tunnels";
  if (name == "tunnel_id" && !settings.key.tunnel) return "key tunnel";
  if ((name == "vlan" || name == "outer_vlan") && !settings.key.vlan) return "key vlan";
  return name == "interface" && !settings.key.interface ? "key interface" : "";
}

bool only_the_fork_has(const std::string& name) {
  static const std::set<std::string> added{"Fwd RST Flags",
                                           "Bwd RST Flags",
                                           "Bwd Act Data Pkts",
                                           "Bwd Seg Size Min",
                                           "ICMP Code",
                                           "ICMP Type",
                                           "Fwd TCP Retrans. Count",
                                           "Bwd TCP Retrans. Count",
                                           "Total TCP Retrans. Count",
                                           "Total Connection Flow Time"};
  return added.contains(name);
}

std::vector<Offer> select(const FlowOptions& options, const Settings& settings) {
  std::vector<Offer> offers = offers_of(settings.rules.convention, options.sequence);
  if (options.layout == Layout::cicflowmeter_v4)
    std::erase_if(offers, [](const Offer& offer) { return only_the_fork_has(offer.field.name); });
  if (options.columns.empty()) {
    std::erase_if(offers, [&](const Offer& offer) {
      return !missing_option(offer, options, settings).empty() ||
             (offer.derived && is_of_names(*offer.derived) && !options.names);
    });
    return offers;
  }

  Schema fields;
  for (const Offer& offer : offers) fields.push_back(offer.field);
  std::vector<Offer> chosen;
  for (const std::string& name : options.columns) {
    const Offer& offer = chosen.emplace_back(offers[index_of(fields, name)]);
    if (const std::string_view option = missing_option(offer, options, settings); !option.empty())
      throw UsageError(fmt::format("the column '{}' needs the option {}", name, option));
    if (std::ranges::count(options.columns, name) > 1)
      throw UsageError(fmt::format("the column '{}' is named twice", name));
  }
  return chosen;
}

}  // namespace

FlowSchema::FlowSchema(const FlowOptions& options, const Settings& settings) {
  Schema all;
  Schema raw;
  for (Offer& offer : select(options, settings)) {
    work_ |= offer.work;
    annex_.steps = larger(annex_.steps, offer.field.list_size);
    if (offer.derived) {
      sources_.emplace_back(*offer.derived);
      annex_.has_link = annex_.has_link || comes_from_link(*offer.derived);
      needs_names_ = needs_names_ || comes_from_payloads(*offer.derived);
    } else {
      sources_.emplace_back(raw.size());
      raw.push_back(offer.field);
      visit_index_.push_back(offer.visit_index);
    }
    all.push_back(std::move(offer.field));
  }
  raw_schema_ = schema_ = std::make_shared<const Schema>(std::move(all));
  // Labels are counted even if their column is left out.
  if (raw.size() == schema_->size() && !options.labels) return;
  raw.push_back({.type = Type::uint8, .list_size = sizeof(Basics)});
  visit_index_.push_back(0);
  raw_schema_ = std::make_shared<const Schema>(std::move(raw));
}

std::size_t FlowSchema::raw_row_bytes() const {
  std::size_t bytes = 0;
  for (const Field& field : *raw_schema_) bytes += row_bytes(field);
  return bytes;
}

TableLayout FlowSchema::layout_for(std::size_t rows, const ColumnSet& used) const {
  std::vector<bool> all_zero;
  all_zero.reserve(visit_index_.size());
  for (const std::size_t index : visit_index_) all_zero.push_back(used[index] == 0);
  return {raw_schema_, rows, all_zero};
}

ColumnPlaces FlowSchema::places_in(const TableLayout& layout) const {
  ColumnPlaces places{};
  places.values.fill(ColumnPlaces::absent);
  places.validity.fill(ColumnPlaces::absent);
  for (std::size_t field = 0; field < visit_index_.size(); ++field) {
    places.values[visit_index_[field]] = layout.place(field).values.value_or(ColumnPlaces::absent);
    places.validity[visit_index_[field]] = layout.place(field).validity.value_or(ColumnPlaces::absent);
  }
  for (std::size_t column = max_columns, next = max_columns; column-- > 0;) {
    if (places.values[column] != ColumnPlaces::absent || places.validity[column] != ColumnPlaces::absent)
      next = column;
    places.next_present[column] = static_cast<u8>(next);
  }
  return places;
}

}  // namespace wiremill::flow
