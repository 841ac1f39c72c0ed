// The columns of wiremill's own table. docs/columns.md explains them.
#pragma once

#include "flow/layouts/column.hpp"

namespace wiremill::flow::native {

template <class Visitor>
WIREMILL_HD_INLINE void visit_sizes(Visitor& put, const char* scope, const char* stem,
                                    const Series<u32>& sizes) {
  if (skips(put, 4)) return;
  const bool any = sizes.count != 0;
  put({scope, stem, "_min", work::sizes}, defined_if(any, narrow(sizes.spread.min)));
  put({scope, stem, "_max", work::sizes}, defined_if(any, narrow(sizes.spread.max)));
  put({scope, stem, "_mean", work::sizes}, defined_if(any, sizes.mean()));
  put({scope, stem, "_std", work::sizes}, defined_if(any, sizes.deviation()));
}

template <class Visitor>
WIREMILL_HD_INLINE void visit_times(Visitor& put, const char* scope, const char* stem,
                                    const Series<Nanoseconds>& times) {
  if (skips(put, 4)) return;
  const bool any = times.count != 0;
  put({scope, stem, "_min", work::times}, defined_if(any, any ? seconds(times.spread.min) : 0));
  put({scope, stem, "_max", work::times}, defined_if(any, any ? seconds(times.spread.max) : 0));
  put({scope, stem, "_mean", work::times}, defined_if(any, any ? seconds(times.mean()) : 0));
  put({scope, stem, "_std", work::times}, defined_if(any, any ? seconds(times.deviation()) : 0));
}

template <class Visitor>
WIREMILL_HD_INLINE void visit_counts(Visitor& put, const char* scope, const Totals& totals) {
  put({scope, "packets"}, i64{totals.packets});
  put({scope, "ip_bytes"}, wide(totals.ip_bytes));
  put({scope, "payload_bytes"}, wide(totals.payload_bytes));
  put({scope, "syn"}, narrow(totals.flags[flag::syn]));
  put({scope, "fin"}, narrow(totals.flags[flag::fin]));
  put({scope, "rst"}, narrow(totals.flags[flag::rst]));
}

/// The columns that exist for each direction and for both together, apart from the counts.
template <class Visitor>
WIREMILL_HD_INLINE void visit_scope(Visitor& put, const char* scope, const Totals& totals,
                                    const Timing& timing, double duration) {
  put({scope, "psh"}, narrow(totals.flags[flag::psh]));
  put({scope, "ack"}, narrow(totals.flags[flag::ack]));
  put({scope, "urg"}, narrow(totals.flags[flag::urg]));
  put({scope, "ece"}, narrow(totals.flags[flag::ece]));
  put({scope, "cwr"}, narrow(totals.flags[flag::cwr]));
  put({scope, "header_bytes"}, wide(totals.header_bytes));
  put({scope, "data_packets"}, narrow(totals.data_packets));
  put({scope, "retransmissions"}, narrow(totals.retransmissions));
  put({scope, "out_of_order"}, narrow(totals.out_of_order));
  visit_sizes(put, scope, "ip_size", totals.ip_series());
  visit_sizes(put, scope, "payload_size", totals.payload_series());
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
  put({scope, "header_size_min", "", work::headers},
      defined_if(direction.header_min != Direction::no_header, i16{direction.header_min}));
  put({scope, "ttl_min", "", work::headers}, defined_if(any, i16{direction.ttl_min}));
  put({scope, "ttl_max", "", work::headers}, defined_if(any, i16{direction.ttl_max}));
  put({scope, "initial_window", "", work::headers},
      defined_if(direction.has_window, i32{direction.first_window}));

  const Bulks::Sums bulks = statistics.bulks.of(side);
  put({scope, "bulks", "", work::bulks}, narrow(bulks.count));
  put({scope, "bulk_packets", "", work::bulks}, narrow(bulks.packets));
  put({scope, "bulk_bytes", "", work::bulks}, wide(bulks.bytes));
  put({scope, "bulk_bytes_per_second", "", work::bulks}, ratio(bulks.bytes, seconds(bulks.duration)));

  const double subflows = statistics.activity.subflow_gaps + 1.0;
  put({scope, "subflow_packets", "", work::times}, ratio(direction.totals.packets, subflows).value);
  put({scope, "subflow_bytes", "", work::times}, ratio(direction.totals.payload_bytes, subflows).value);
}

template <class Visitor>
WIREMILL_HD_INLINE void visit_key_extras(const FlowKey& key, Visitor& put) {
  const packet::Path path{key.path};
  put({"", "vlan"}, static_cast<i16>(path.vlan()));
  put({"", "outer_vlan"}, static_cast<i16>(path.outer_vlan()));
  put({"", "tunnel_id"}, i64{path.tunnel()});
  put({"", "interface"}, i32{key.interface()});
}

template <class Visitor>
WIREMILL_HD_INLINE void visit_sequence(const Row& row, u32 steps, Visitor& put) {
  const Sequence sequence(row, steps);
  put({"", "sequence_direction"},
      sequence.list([&](u32 at) { return static_cast<i8>(sequence.is_forward(at) ? 1 : -1); }, 0));
  put({"", "sequence_size"}, sequence.list([&](u32 at) { return row.steps[at].size(); }, 0));
  put({"", "sequence_gap"}, sequence.list([&](u32 at) { return seconds(sequence.gap(at)); }, 0));
}

template <class Visitor>
WIREMILL_HD_INLINE void visit_columns(const Row& row, u32 steps, Visitor& put) {
  const Flow& flow = row.flow;
  const FlowKey& key = flow.identity.key;
  const Lifecycle& life = flow.life;
  const Statistics& statistics = flow.statistics;
  const u8 client = life.client;
  const u8 server = client ^ 1;
  const Totals& forward = statistics.sides[client].totals;
  const Totals& backward = statistics.sides[server].totals;

  put({"", "src_ip"}, key.address[client]);
  put({"", "src_port"}, i32{port_of(key, client)});
  put({"", "dst_ip"}, key.address[server]);
  put({"", "dst_port"}, i32{port_of(key, server)});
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
  const bool typed = has_icmp_header(flow);
  put({"", "icmp_type"}, defined_if(typed, static_cast<i16>(flow.identity.icmp_type_and_code >> 8)));
  put({"", "icmp_code"}, defined_if(typed, static_cast<i16>(flow.identity.icmp_type_and_code & 0xff)));
  visit_key_extras(key, put);

  const Totals both = statistics.both_sides();
  visit_counts(put, "", both);
  visit_scope(put, "", both, statistics.timing, duration);
  visit_direction(put, "fwd_", statistics, client, duration);
  visit_direction(put, "bwd_", statistics, server, duration);

  put({"", "bwd_to_fwd_packets"}, ratio(backward.packets, forward.packets));
  put({"", "bwd_to_fwd_payload_bytes"}, ratio(backward.payload_bytes, real(forward.payload_bytes)));
  put({"", "handshake_rtt"}, defined_if(life.ack_time != no_time, seconds(life.ack_time - life.syn_time)));
  put({"", "syn_ack_delay"},
      defined_if(life.syn_ack_time != no_time, seconds(life.syn_ack_time - life.syn_time)));
  put({"", "subflows", "", work::times}, narrow(statistics.activity.subflow_gaps + 1));
  const Series<Nanoseconds> active = statistics.activity.active(statistics.timing);
  put({"", "active_periods", "", work::times}, narrow(active.count));
  visit_times(put, "", "active", active);
  put({"", "idle_periods", "", work::times}, narrow(statistics.activity.idle.count));
  visit_times(put, "", "idle", statistics.activity.idle);
  put({"", "fragments"}, narrow(statistics.fragments));
  put({"", "incomplete_headers"}, narrow(statistics.incomplete_headers));
  visit_sequence(row, steps, put);
}

}  // namespace wiremill::flow::native
