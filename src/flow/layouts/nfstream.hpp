// NFStream's core, statistical and SPLT columns. Times are whole milliseconds, and what is undefined is 0.
// docs/layouts.md lists where the values differ from that program's.
#pragma once

#include "flow/layouts/column.hpp"

namespace wiremill::flow::nfstream {

inline constexpr Nanoseconds millisecond = 1'000'000;

/// Both directions, or one.
struct Scope {
  const char* name;
  const Totals& totals;
  const Timing& timing;
};

template <class Visitor>
WIREMILL_HD_INLINE void visit_core(Visitor& put, const Scope& scope) {
  // No time at all is -1, which the division makes 0.
  put({scope.name, "first_seen_ms", "", work::times}, scope.timing.first / millisecond);
  put({scope.name, "last_seen_ms", "", work::times}, scope.timing.last / millisecond);
  put({scope.name, "duration_ms", "", work::times}, (scope.timing.last - scope.timing.first) / millisecond);
  put({scope.name, "packets"}, i64{scope.totals.packets});
  put({scope.name, "bytes"}, wide(scope.totals.ip_bytes));
}

template <class Visitor, class T>
WIREMILL_HD_INLINE void visit_series(Visitor& put, const char* scope, const char* suffix,
                                     const Series<T>& series, i64 unit, u8 work) {
  if (skips(put, 4)) return;
  put({scope, "min", suffix, work}, i64{series.min_or_zero()} / unit);
  put({scope, "mean", suffix, work}, series.mean() / real(unit));
  put({scope, "stddev", suffix, work}, series.deviation() / real(unit));
  put({scope, "max", suffix, work}, i64{series.spread.max} / unit);
}

template <class Visitor>
WIREMILL_HD_INLINE void visit_flags(Visitor& put, const Scope& scope) {
  const auto& flags = scope.totals.flags;
  put({scope.name, "syn", "_packets"}, i64{flags[flag::syn]});
  put({scope.name, "cwr", "_packets"}, i64{flags[flag::cwr]});
  put({scope.name, "ece", "_packets"}, i64{flags[flag::ece]});
  put({scope.name, "urg", "_packets"}, i64{flags[flag::urg]});
  put({scope.name, "ack", "_packets"}, i64{flags[flag::ack]});
  put({scope.name, "psh", "_packets"}, i64{flags[flag::psh]});
  put({scope.name, "rst", "_packets"}, i64{flags[flag::rst]});
  put({scope.name, "fin", "_packets"}, i64{flags[flag::fin]});
}

WIREMILL_HD_INLINE i64 expiration_of(EndReason cause) {
  if (cause == EndReason::early) return -1;  // As for a flow that one of NFStream's plug-ins ends.
  return Lifecycle::continues_after(cause) ? 1 : 0;
}

template <class Visitor>
WIREMILL_HD_INLINE void visit_columns(const Row& row, u32 steps, Visitor& put) {
  const FlowKey& key = row.flow.identity.key;
  const packet::Path path{key.path};
  const Statistics& statistics = row.flow.statistics;
  const u8 client = row.flow.life.client;
  const u8 server = client ^ 1;

  put({"", "id"}, Derived::row_number);
  put({"", "expiration_id"}, expiration_of(row.flow.identity.end_cause));
  put({"", "src_ip"}, key.address[client]);
  put({"", "src_mac"}, Derived::src_mac);
  put({"", "src_oui"}, Derived::src_oui);
  put({"", "src_port"}, i64{key.port(client)});
  put({"", "dst_ip"}, key.address[server]);
  put({"", "dst_mac"}, Derived::dst_mac);
  put({"", "dst_oui"}, Derived::dst_oui);
  put({"", "dst_port"}, i64{key.port(server)});
  put({"", "protocol"}, i64{key.protocol()});
  put({"", "ip_version"}, i64{key.ip_version()});
  put({"", "vlan_id"}, i64{path.vlan()});
  put({"", "tunnel_id"}, i64{path.tunnel()});

  const Totals both = statistics.both_sides();
  const auto each_scope = [&](auto visit) __attribute__((always_inline)) {
    visit(Scope{.name = "bidirectional_", .totals = both, .timing = statistics.timing});
    visit(Scope{.name = "src2dst_",
                .totals = statistics.sides[client].totals,
                .timing = statistics.sides[client].timing});
    visit(Scope{.name = "dst2src_",
                .totals = statistics.sides[server].totals,
                .timing = statistics.sides[server].timing});
  };
  each_scope([&](const Scope& scope) { visit_core(put, scope); });
  each_scope([&](const Scope& scope) {
    visit_series(put, scope.name, "_ps", scope.totals.ip_series(), 1, work::sizes);
  });
  each_scope([&](const Scope& scope) {
    visit_series(put, scope.name, "_piat_ms", scope.timing.gap_series(scope.totals.packets), millisecond,
                 work::times);
  });
  each_scope([&](const Scope& scope) { visit_flags(put, scope); });

  const Sequence sequence(row, steps);
  put({"splt_", "direction"},
      sequence.list([&](u32 at) { return static_cast<i8>(sequence.is_forward(at) ? 0 : 1); }, -1));
  put({"splt_", "ps"}, sequence.list([&](u32 at) { return row.steps[at].size(); }, -1));
  put({"splt_", "piat_ms"}, sequence.list([&](u32 at) { return sequence.gap(at) / millisecond; }, -1));
  put({"", "interface"}, i32{key.interface()});
}

}  // namespace wiremill::flow::nfstream
