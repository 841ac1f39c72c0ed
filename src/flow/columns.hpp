// Every column of the flow table: its name, its type and its formula. docs/columns.md explains them.
#pragma once

#include "flow/flow_state.hpp"

namespace wiremill::flow {

/// A column's name in up to three pieces. Only the schema puts them together.
struct Name {
  const char* scope;
  const char* stem;
  const char* suffix = "";
};

struct Timestamp {
  Nanoseconds value;
};

struct EndLabel {
  u8 index;
};

/// How many times visit_columns calls its visitor.
inline constexpr std::size_t column_count = 140;

namespace detail {

WIREMILL_HD_INLINE double seconds(double nanoseconds) { return nanoseconds / one_second; }
WIREMILL_HD_INLINE double seconds(Nanoseconds time) { return seconds(static_cast<double>(time)); }
WIREMILL_HD_INLINE i32 narrow(u32 count) { return static_cast<i32>(count); }
WIREMILL_HD_INLINE i64 wide(u64 count) { return static_cast<i64>(count); }

WIREMILL_HD_INLINE Maybe<double> ratio(u64 dividend, double divisor) {
  return defined_if(divisor != 0, divisor != 0 ? static_cast<double>(wide(dividend)) / divisor : 0);
}

template <class Visitor>
WIREMILL_HD_INLINE void visit_sizes(Visitor& put, const char* scope, const char* stem,
                                    const Series<u32>& sizes) {
  const bool any = sizes.count != 0;
  put({scope, stem, "_min"}, defined_if(any, narrow(sizes.spread.min)));
  put({scope, stem, "_max"}, defined_if(any, narrow(sizes.spread.max)));
  put({scope, stem, "_mean"}, defined_if(any, sizes.mean()));
  put({scope, stem, "_std"}, defined_if(any, sizes.deviation()));
}

template <class Visitor>
WIREMILL_HD_INLINE void visit_times(Visitor& put, const char* scope, const char* stem,
                                    const Series<Nanoseconds>& times) {
  const bool any = times.count != 0;
  put({scope, stem, "_min"}, defined_if(any, any ? seconds(times.spread.min) : 0));
  put({scope, stem, "_max"}, defined_if(any, any ? seconds(times.spread.max) : 0));
  put({scope, stem, "_mean"}, defined_if(any, any ? seconds(times.mean()) : 0));
  put({scope, stem, "_std"}, defined_if(any, any ? seconds(times.deviation()) : 0));
}

template <class Visitor>
WIREMILL_HD_INLINE void visit_counts(Visitor& put, const char* scope, const Totals& totals) {
  put({scope, "packets"}, i64{totals.packets});
  put({scope, "ip_bytes"}, wide(totals.ip_bytes));
  put({scope, "payload_bytes"}, wide(totals.payload_bytes));
  put({scope, "syn"}, narrow(totals.flags[1]));
  put({scope, "fin"}, narrow(totals.flags[0]));
  put({scope, "rst"}, narrow(totals.flags[2]));
}

/// The columns that exist for each direction and for both together, apart from the counts.
template <class Visitor>
WIREMILL_HD_INLINE void visit_scope(Visitor& put, const char* scope, const Totals& totals,
                                    const Timing& timing, double duration) {
  put({scope, "psh"}, narrow(totals.flags[3]));
  put({scope, "ack"}, narrow(totals.flags[4]));
  put({scope, "urg"}, narrow(totals.flags[5]));
  put({scope, "ece"}, narrow(totals.flags[6]));
  put({scope, "cwr"}, narrow(totals.flags[7]));
  put({scope, "header_bytes"}, wide(totals.header_bytes));
  put({scope, "data_packets"}, narrow(totals.data_packets));
  put({scope, "retransmissions"}, narrow(totals.retransmissions));
  put({scope, "out_of_order"}, narrow(totals.out_of_order));
  visit_sizes(put, scope, "ip_size",
              {.spread = totals.ip_sizes, .sum = totals.ip_bytes, .count = totals.packets});
  visit_sizes(put, scope, "payload_size",
              {.spread = totals.payload_sizes, .sum = totals.payload_bytes, .count = totals.packets});
  visit_times(put, scope, "iat", timing.gap_series(totals.packets));
  put({scope, "packets_per_second"}, ratio(totals.packets, duration));
  put({scope, "payload_bytes_per_second"}, ratio(totals.payload_bytes, duration));
}

template <class Visitor>
WIREMILL_HD_INLINE void visit_direction(Visitor& put, const char* scope, const Statistics& statistics,
                                        u8 side, double duration) {
  const Direction& direction = statistics.sides[side];
  visit_scope(put, scope, direction.totals, direction.timing, duration);
  const bool any = direction.totals.packets != 0;
  put({scope, "header_size_min"},
      defined_if(direction.header_min != Direction::no_header, i16{direction.header_min}));
  put({scope, "ttl_min"}, defined_if(any, i16{direction.ttl_min}));
  put({scope, "ttl_max"}, defined_if(any, i16{direction.ttl_max}));
  put({scope, "initial_window"}, defined_if(direction.has_window, i32{direction.first_window}));

  const Bulks::Sums bulks = statistics.bulks.of(side);
  put({scope, "bulks"}, narrow(bulks.count));
  put({scope, "bulk_packets"}, narrow(bulks.packets));
  put({scope, "bulk_bytes"}, wide(bulks.bytes));
  put({scope, "bulk_bytes_per_second"}, ratio(bulks.bytes, seconds(bulks.duration)));

  const double subflows = statistics.activity.subflow_gaps + 1.0;
  put({scope, "subflow_packets"}, ratio(direction.totals.packets, subflows).value);
  put({scope, "subflow_bytes"}, ratio(direction.totals.payload_bytes, subflows).value);
}

}  // namespace detail

/// Calls put(name, value) for each column in order. The type of the value is the type of the column.
template <class Visitor>
WIREMILL_HD_INLINE void visit_columns(const Flow& flow, Visitor& put) {
  using namespace detail;
  const FlowKey& key = flow.identity.key;
  const packet::Path path{key.path};
  const Lifecycle& life = flow.life;
  const Statistics& statistics = flow.statistics;
  const u8 client = life.client;
  const u8 server = client ^ 1;
  const Totals& forward = statistics.sides[client].totals;
  const Totals& backward = statistics.sides[server].totals;
  const bool icmp = key.is_icmp();

  put({"", "src_ip"}, key.address[client]);
  put({"", "src_port"}, icmp ? 0 : i32{key.port(client)});
  put({"", "dst_ip"}, key.address[server]);
  put({"", "dst_port"}, icmp ? 0 : i32{key.port(server)});
  put({"", "protocol"}, i16{key.protocol()});
  put({"", "start_time"}, Timestamp{life.start});
  put({"", "end_time"}, Timestamp{life.last});
  visit_counts(put, "fwd_", forward);
  visit_counts(put, "bwd_", backward);

  const double duration = seconds(life.last - life.start);
  put({"", "duration"}, duration);
  put({"", "end_reason"},
      EndLabel{static_cast<u8>(static_cast<u8>(life.reported_reason(flow.identity.end_cause)) - 1)});
  put({"", "ip_version"}, i16{key.ip_version()});
  // A fragment whose first piece is missing has no ICMP header, and both its ports are zero.
  const bool typed = icmp && forward.header_bytes + backward.header_bytes != 0;
  put({"", "icmp_type"}, defined_if(typed, static_cast<i16>(flow.identity.icmp_type_and_code >> 8)));
  put({"", "icmp_code"}, defined_if(typed, static_cast<i16>(flow.identity.icmp_type_and_code & 0xff)));
  put({"", "vlan"}, static_cast<i16>(path.vlan()));
  put({"", "outer_vlan"}, static_cast<i16>(path.outer_vlan()));
  put({"", "tunnel_id"}, i64{path.tunnel()});
  put({"", "interface"}, i32{key.interface()});

  Totals both = forward;
  both.merge(backward);
  visit_counts(put, "", both);
  visit_scope(put, "", both, statistics.timing, duration);
  visit_direction(put, "fwd_", statistics, client, duration);
  visit_direction(put, "bwd_", statistics, server, duration);

  put({"", "bwd_to_fwd_packets"}, ratio(backward.packets, forward.packets));
  put({"", "bwd_to_fwd_payload_bytes"},
      ratio(backward.payload_bytes, static_cast<double>(wide(forward.payload_bytes))));
  put({"", "handshake_rtt"}, defined_if(life.ack_time != no_time, seconds(life.ack_time - life.syn_time)));
  put({"", "syn_ack_delay"},
      defined_if(life.syn_ack_time != no_time, seconds(life.syn_ack_time - life.syn_time)));
  put({"", "subflows"}, narrow(statistics.activity.subflow_gaps + 1));
  const Series<Nanoseconds> active = statistics.activity.active(statistics.timing);
  put({"", "active_periods"}, narrow(active.count));
  visit_times(put, "", "active", active);
  put({"", "idle_periods"}, narrow(statistics.activity.idle.count));
  visit_times(put, "", "idle", statistics.activity.idle);
  put({"", "fragments"}, narrow(statistics.fragments));
  put({"", "incomplete_headers"}, narrow(statistics.incomplete_headers));
}

}  // namespace wiremill::flow
