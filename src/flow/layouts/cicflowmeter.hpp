// The 94 columns of the corrected CICFlowMeter. Sizes are payloads, spans are microseconds, and what is
// undefined is 0 unless it says -1. docs/layouts.md lists where the values differ from that program's.
#pragma once

#include "flow/layouts/native.hpp"

namespace wiremill::flow::cicflowmeter {

inline constexpr Nanoseconds microsecond = 1000;

template <class Visitor>
WIREMILL_HD_INLINE void visit_lengths(Visitor& put, const char* scope, const Series<u32>& sizes) {
  if (skips(put, 4)) return;
  put({scope, " Packet Length", " Max", work::sizes}, real(sizes.spread.max));
  put({scope, " Packet Length", " Min", work::sizes}, real(sizes.min_or_zero()));
  put({scope, " Packet Length", " Mean"}, sizes.mean());
  put({scope, " Packet Length", " Std", work::sizes}, sizes.deviation());
}

template <class Visitor>
WIREMILL_HD_INLINE void visit_spans(Visitor& put, const char* scope, const char* stem,
                                    const Series<Nanoseconds>& spans) {
  if (skips(put, 4)) return;
  put({scope, stem, " Mean", work::times}, spans.mean() / microsecond);
  put({scope, stem, " Std", work::times}, spans.deviation() / microsecond);
  put({scope, stem, " Max", work::times}, real(spans.spread.max) / microsecond);
  put({scope, stem, " Min", work::times}, real(spans.min_or_zero()) / microsecond);
}

template <class Visitor>
WIREMILL_HD_INLINE void visit_gaps(Visitor& put, const char* scope, const Direction& direction) {
  const Series<Nanoseconds> gaps = direction.timing.gap_series(direction.totals.packets);
  put({scope, " IAT", " Total", work::times}, real(gaps.sum) / microsecond);
  visit_spans(put, scope, " IAT", gaps);
}

template <class Visitor>
WIREMILL_HD_INLINE void visit_bulks(Visitor& put, const char* scope, const Bulks::Sums& bulks) {
  put({scope, " Bytes/Bulk", " Avg", work::bulks}, ratio(bulks.bytes, bulks.count).value);
  put({scope, " Packet/Bulk", " Avg", work::bulks}, ratio(bulks.packets, bulks.count).value);
  put({scope, " Bulk Rate", " Avg", work::bulks}, ratio(bulks.bytes, seconds(bulks.duration)).value);
}

/// One column for each direction.
template <class Visitor, class Value>
WIREMILL_HD_INLINE void visit_pair(Visitor& put, const char* stem, Value forward, Value backward,
                                   u8 work = 0) {
  put({"Fwd ", stem, "", work}, forward);
  put({"Bwd ", stem, "", work}, backward);
}

template <class Visitor>
WIREMILL_HD_INLINE void visit_both_sides(Visitor& put, const Totals& both) {
  const Series<u32> sizes = both.payload_series();
  put({"", "Packet Length", " Min", work::sizes}, real(sizes.min_or_zero()));
  put({"", "Packet Length", " Max", work::sizes}, real(sizes.spread.max));
  put({"", "Packet Length", " Mean"}, sizes.mean());
  put({"", "Packet Length", " Std", work::sizes}, sizes.deviation());
  put({"", "Packet Length", " Variance", work::sizes}, sizes.variance());
  put({"FIN", " Flag Count"}, i64{both.flags[flag::fin]});
  put({"SYN", " Flag Count"}, i64{both.flags[flag::syn]});
  put({"RST", " Flag Count"}, i64{both.flags[flag::rst]});
  put({"PSH", " Flag Count"}, i64{both.flags[flag::psh]});
  put({"ACK", " Flag Count"}, i64{both.flags[flag::ack]});
  put({"URG", " Flag Count"}, i64{both.flags[flag::urg]});
  put({"CWR", " Flag Count"}, i64{both.flags[flag::cwr]});
  put({"ECE", " Flag Count"}, i64{both.flags[flag::ece]});
}

WIREMILL_HD_INLINE i64 smallest_header(const Direction& direction) {
  return direction.header_min == Direction::no_header ? 0 : direction.header_min;
}

template <class Visitor>
WIREMILL_HD_INLINE void visit_columns(const Row& row, u32 steps, Visitor& put) {
  const Flow& flow = row.flow;
  const FlowKey& key = flow.identity.key;
  const Lifecycle& life = flow.life;
  const Statistics& statistics = flow.statistics;
  const u8 client = life.client;
  const u8 server = client ^ 1;
  const Direction& forward = statistics.sides[client];
  const Direction& backward = statistics.sides[server];
  const Totals& sent = forward.totals;
  const Totals& received = backward.totals;
  const Totals both = statistics.both_sides();
  const double duration = seconds(life.last - life.start);

  put({"", "Flow ID"}, Derived::flow_id);
  put({"", "Src IP"}, key.address[client]);
  put({"", "Src Port"}, i64{port_of(key, client)});
  put({"", "Dst IP"}, key.address[server]);
  put({"", "Dst Port"}, i64{port_of(key, server)});
  put({"", "Protocol"}, i64{key.protocol()});
  put({"", "Timestamp"}, Derived::cic_time);
  put({"", "Flow Duration"}, (life.last - life.start) / microsecond);
  put({"", "Total Fwd Packet"}, i64{sent.packets});
  put({"", "Total Bwd packets"}, i64{received.packets});
  put({"", "Total Length of Fwd Packet"}, real(sent.payload_bytes));
  put({"", "Total Length of Bwd Packet"}, real(received.payload_bytes));
  visit_lengths(put, "Fwd", sent.payload_series());
  visit_lengths(put, "Bwd", received.payload_series());
  put({"", "Flow Bytes/s"}, duration != 0 ? real(both.payload_bytes) / duration : -1);
  put({"", "Flow Packets/s"}, duration != 0 ? both.packets / duration : -1);
  visit_spans(put, "Flow", " IAT", statistics.timing.gap_series(both.packets));
  visit_gaps(put, "Fwd", forward);
  visit_gaps(put, "Bwd", backward);
  visit_pair<Visitor, i64>(put, "PSH Flags", sent.flags[flag::psh], received.flags[flag::psh]);
  visit_pair<Visitor, i64>(put, "URG Flags", sent.flags[flag::urg], received.flags[flag::urg]);
  visit_pair<Visitor, i64>(put, "RST Flags", sent.flags[flag::rst], received.flags[flag::rst]);
  visit_pair(put, "Header Length", wide(sent.header_bytes), wide(received.header_bytes));
  visit_pair(put, "Packets/s", ratio(sent.packets, duration).value, ratio(received.packets, duration).value);
  visit_both_sides(put, both);
  put({"", "Down/Up Ratio"}, ratio(received.packets, sent.packets).value);
  put({"", "Average Packet Size"}, both.payload_series().mean());
  visit_pair(put, "Segment Size Avg", sent.payload_series().mean(), received.payload_series().mean());
  visit_bulks(put, "Fwd", statistics.bulks.of(client));
  visit_bulks(put, "Bwd", statistics.bulks.of(server));

  const double subflows = statistics.activity.subflow_gaps + 1.0;
  put({"Subflow", " Fwd", " Packets", work::times}, sent.packets / subflows);
  put({"Subflow", " Fwd", " Bytes", work::times}, real(sent.payload_bytes) / subflows);
  put({"Subflow", " Bwd", " Packets", work::times}, received.packets / subflows);
  put({"Subflow", " Bwd", " Bytes", work::times}, real(received.payload_bytes) / subflows);
  put({"FWD", " Init Win Bytes", "", work::headers}, i64{forward.first_window});
  put({"Bwd", " Init Win Bytes", "", work::headers}, i64{backward.first_open_window});
  visit_pair<Visitor, i64>(put, "Act Data Pkts", sent.data_packets, received.data_packets);
  visit_pair(put, "Seg Size Min", smallest_header(forward), smallest_header(backward), work::headers);
  visit_spans(put, "", "Active", statistics.activity.active(statistics.timing));
  visit_spans(put, "", "Idle", statistics.activity.idle);

  const bool typed = has_icmp_header(flow);
  put({"", "ICMP Code"}, i64{typed ? flow.identity.icmp_type_and_code & 0xff : -1});
  put({"", "ICMP Type"}, i64{typed ? flow.identity.icmp_type_and_code >> 8 : -1});
  visit_pair<Visitor, i64>(put, "TCP Retrans. Count", sent.retransmissions, received.retransmissions);
  put({"", "Total TCP Retrans. Count"}, i64{both.retransmissions});
  const bool connection = key.protocol() == packet::protocol::tcp || key.protocol() == packet::protocol::udp;
  put({"", "Total Connection Flow Time"}, connection ? (life.last - life.connection_start) / microsecond : 0);
  put({"", "Label"}, Derived::label);

  native::visit_key_extras(key, put);
  native::visit_sequence(row, steps, put);
}

}  // namespace wiremill::flow::cicflowmeter
