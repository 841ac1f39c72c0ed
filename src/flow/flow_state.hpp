#pragma once

#include "flow/client.hpp"
#include "flow/lifecycle.hpp"
#include "flow/statistics.hpp"

namespace wiremill::flow {

/// What a row is given when it opens and when it ends.
struct Identity {
  FlowKey key;
  u64 first_record;  ///< The place of its earliest packet in the stream, which orders the rows.
  u16 icmp_type_and_code;
  EndReason end_cause;

  WIREMILL_HD static Identity opened_by(const FlowKey& key, const Observation& packet, u64 record) {
    return {.key = key,
            .first_record = record,
            .icmp_type_and_code = packet.window,
            .end_cause = EndReason::none};
  }
};

/// One row in the making.
struct alignas(64) Flow {
  Identity identity;
  Lifecycle life;
  Statistics statistics;
};

/// The lifecycle of a key that has no open row.
WIREMILL_HD inline Lifecycle first_lifecycle(const FlowKey& key, const Observation& packet,
                                             const ClientMemory& clients) {
  return Lifecycle::fresh(packet.time, packet.role == Role::unknown ? clients.guess(key, packet.side) : 0);
}

}  // namespace wiremill::flow
