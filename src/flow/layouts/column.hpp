// What the layouts are written with. A layout calls put(name, value) for each of its columns in order, and
// the type of the value is the type of the column.
#pragma once

#include <type_traits>

#include "flow/flow_state.hpp"

namespace wiremill::flow {

/// A column's name in up to three pieces, which only the schema puts together, and the sums that it needs.
struct Name {
  const char* scope;
  const char* stem;
  const char* suffix = "";
  u8 work = 0;
};

struct Timestamp {
  Nanoseconds value;
};

struct EndLabel {
  u8 index;
};

/// A column that the host makes from a row's Basics.
enum class Derived : u8 {
  row_number,
  flow_id,
  cic_time,
  src_mac,
  src_oui,
  dst_mac,
  dst_oui,
  server_name,
  alpn,
  ja4,
  dns_query,
  http_host,
  community_id,
  label,
};

struct Basics {
  std::array<packet::Address, 2> address;  ///< The client's, then the server's.
  Nanoseconds start;
  Nanoseconds end;
  u64 first_record;
  packet::LinkAddresses link;
  std::array<u16, 2> port;
  u16 icmp_type_and_code;
  u8 protocol;
  u8 ip_version;
  u8 opener;  ///< 0 if the client sent the first packet.
  bool has_icmp_header;
};

/// `size` values, of which the first `filled` are item(0), item(1) and so on.
template <class Item>
struct List {
  using Value = std::invoke_result_t<Item, u32>;

  Item item;
  Value padding;
  u32 filled;
  u32 size;
};

/// A row's first packets.
class Sequence {
 public:
  WIREMILL_HD_INLINE Sequence(const Row& row, u32 size) : row_(row), size_(size) {}

  [[nodiscard]] WIREMILL_HD_INLINE bool is_forward(u32 at) const {
    return row_.steps[at].side() == row_.flow.life.client;
  }

  [[nodiscard]] WIREMILL_HD_INLINE Nanoseconds gap(u32 at) const {
    return at == 0 ? 0 : row_.steps[at].time() - row_.steps[at - 1].time();
  }

  template <class Item>
  [[nodiscard]] WIREMILL_HD_INLINE List<Item> list(Item item, std::invoke_result_t<Item, u32> padding) const {
    return {
        .item = item, .padding = padding, .filled = smaller(size_, row_.flow.life.packets), .size = size_};
  }

 private:
  const Row& row_;
  u32 size_;
};

/// Whether the visitor wants none of the next columns, and has stepped over them.
template <class Visitor>
WIREMILL_HD_INLINE bool skips(Visitor& put, u32 count) {
  if constexpr (requires { put.skips(count); }) {
    return put.skips(count);
  } else {
    return false;
  }
}

WIREMILL_HD_INLINE i32 narrow(u32 count) { return static_cast<i32>(count); }
WIREMILL_HD_INLINE i64 wide(u64 count) { return static_cast<i64>(count); }
WIREMILL_HD_INLINE double real(u64 count) { return static_cast<double>(wide(count)); }
WIREMILL_HD_INLINE double seconds(double nanoseconds) { return nanoseconds / one_second; }
WIREMILL_HD_INLINE double seconds(Nanoseconds time) { return seconds(static_cast<double>(time)); }

WIREMILL_HD_INLINE Maybe<double> ratio(u64 dividend, double divisor) {
  return defined_if(divisor != 0, divisor != 0 ? real(dividend) / divisor : 0);
}

/// A fragment whose first piece is missing has none.
WIREMILL_HD_INLINE bool has_icmp_header(const Flow& flow) {
  const auto& sides = flow.statistics.sides;
  return flow.identity.key.is_icmp() && sides[0].totals.header_bytes + sides[1].totals.header_bytes != 0;
}

/// ICMP's types, which the key may hold, are no ports.
WIREMILL_HD_INLINE u16 port_of(const FlowKey& key, u8 side) { return key.is_icmp() ? 0 : key.port(side); }

WIREMILL_HD_INLINE Basics basics_of(const Row& row) {
  const Identity& identity = row.flow.identity;
  const u8 client = row.flow.life.client;
  return {.address = {identity.key.address[client], identity.key.address[client ^ 1]},
          .start = row.flow.life.start,
          .end = row.flow.life.last,
          .first_record = identity.first_record,
          .link = row.link != nullptr ? *row.link : packet::LinkAddresses{},
          .port = {port_of(identity.key, client), port_of(identity.key, client ^ 1)},
          .icmp_type_and_code = identity.icmp_type_and_code,
          .protocol = identity.key.protocol(),
          .ip_version = identity.key.ip_version(),
          .opener = static_cast<u8>(identity.opener ^ client),
          .has_icmp_header = has_icmp_header(row.flow)};
}

}  // namespace wiremill::flow
